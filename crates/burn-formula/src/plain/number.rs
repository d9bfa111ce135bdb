//! [`Real`] for tensors.
//!
//! Tensors are not `Copy`, and a formula full of `clone()` is hard to read. So they live on
//! a tape, and formulas pass around their places on it.

use std::cell::RefCell;
use std::ops::{Add, BitAnd, BitOr, Div, Mul, Neg, Not, Sub};

use burn::Tensor;
use burn::tensor::{Bool, DType, Device};

use crate::matrix::{common_shape, repeated};
use crate::real::constant_operators;
use crate::{Operand, Real, is_host};

pub struct Tape {
    numbers: RefCell<Vec<Tensor<2>>>,
    masks: RefCell<Vec<Tensor<2, Bool>>>,
    device: Device,
    dtype: DType,
}

#[derive(Clone, Copy)]
pub struct Number<'t> {
    tape: &'t Tape,
    content: Content,
}

#[derive(Clone, Copy)]
enum Content {
    Constant(f64),
    Place(usize),
}

#[derive(Clone, Copy)]
pub struct Mask<'t> {
    tape: &'t Tape,
    place: usize,
}

impl Tape {
    pub fn like(tensor: &Tensor<2>) -> Self {
        #[cfg(not(any(feature = "flex", target_family = "wasm")))]
        crate::device::warn_of_slow_path(&tensor.device());
        Self {
            numbers: RefCell::default(),
            masks: RefCell::default(),
            device: tensor.device(),
            dtype: tensor.dtype(),
        }
    }

    pub fn number(&self, tensor: Tensor<2>) -> Number<'_> {
        let mut numbers = self.numbers.borrow_mut();
        numbers.push(tensor);
        let content = Content::Place(numbers.len() - 1);
        Number { tape: self, content }
    }

    fn mask(&self, tensor: Tensor<2, Bool>) -> Mask<'_> {
        let mut masks = self.masks.borrow_mut();
        masks.push(tensor);
        let place = masks.len() - 1;
        Mask { tape: self, place }
    }
}

impl<'t> Number<'t> {
    pub fn tensor(self) -> Tensor<2> {
        self.repeated(self.shape())
    }

    /// A constant is made in its full shape, since fusion stops at an expansion.
    pub fn repeated(self, shape: [usize; 2]) -> Tensor<2> {
        let tape = self.tape;
        match self.content {
            Content::Constant(value) => Tensor::full(shape, value, (&tape.device, tape.dtype)),
            Content::Place(place) => repeated(tape.numbers.borrow()[place].clone(), shape),
        }
    }

    fn shape(self) -> [usize; 2] {
        match self.content {
            Content::Constant(_) => [1, 1],
            Content::Place(place) => self.tape.numbers.borrow()[place].dims(),
        }
    }

    fn unary(self, operation: fn(Tensor<2>) -> Tensor<2>) -> Self {
        self.tape.number(operation(self.tensor()))
    }

    fn binary<T>(
        self,
        other: Self,
        with_constant: fn(Tensor<2>, f64) -> T,
        with_tensor: fn(Tensor<2>, Tensor<2>) -> T,
    ) -> T {
        match other.content {
            Content::Constant(value) => with_constant(self.tensor(), value),
            Content::Place(_) => {
                let is_constant = matches!(self.content, Content::Constant(_));
                with_tensor(
                    self.repeated(if is_constant { other } else { self }.shape()),
                    other.tensor(),
                )
            }
        }
    }
}

impl Mask<'_> {
    fn tensor(self) -> Tensor<2, Bool> {
        self.tape.masks.borrow()[self.place].clone()
    }

    pub fn count_in_rows(self) -> Tensor<2> {
        self.tensor().float().cast(self.tape.dtype).sum_dim(1)
    }
}

macro_rules! operators {
    ($($operator:ident $method:ident $with_constant:ident),*) => {$(
        impl $operator for Number<'_> {
            type Output = Self;

            fn $method(self, other: Self) -> Self {
                if let (Content::Constant(first), Content::Constant(second)) = (self.content, other.content) {
                    return self.constant(first.$method(second));
                }
                self.tape.number(self.binary(other, Tensor::$with_constant, Tensor::$method))
            }
        }
    )*};
}
operators!(Add add add_scalar, Sub sub sub_scalar, Mul mul mul_scalar, Div div div_scalar);
constant_operators!([] Number<'_>);

impl Neg for Number<'_> {
    type Output = Self;

    fn neg(self) -> Self {
        self.unary(Tensor::neg)
    }
}

/// Burn's fusion stops at its logical operations, but not at these equivalents.
macro_rules! logic {
    ($($operator:ident $method:ident |$first:ident, $second:ident| $result:expr),*) => {$(
        impl $operator for Mask<'_> {
            type Output = Self;

            fn $method(self, other: Self) -> Self {
                let masks = [self.tensor(), other.tensor()];
                let shape = common_shape(masks.iter().map(Tensor::dims));
                let [$first, $second] = masks.map(|mask| repeated(mask, shape));
                self.tape.mask($result)
            }
        }
    )*};
}
logic!(
    BitAnd bitand |first, second| first.clone().mask_where(first, second),
    BitOr bitor |first, second| second.mask_where(first.clone(), first)
);

impl Not for Mask<'_> {
    type Output = Self;

    fn not(self) -> Self {
        let mask = self.tensor();
        self.tape.mask(mask.zeros_like().equal(mask))
    }
}

impl<'t> Real for Number<'t> {
    type Mask = Mask<'t>;

    fn constant(self, value: f64) -> Self {
        let content = Content::Constant(value);
        Self { content, ..self }
    }

    fn below(self, other: impl Operand<Self>) -> Mask<'t> {
        let mask = self.binary(other.like(self), Tensor::lower_scalar, Tensor::lower);
        self.tape.mask(mask)
    }

    fn above(self, other: impl Operand<Self>) -> Mask<'t> {
        let mask = self.binary(other.like(self), Tensor::greater_scalar, Tensor::greater);
        self.tape.mask(mask)
    }

    fn at_most(self, other: impl Operand<Self>) -> Mask<'t> {
        let other = other.like(self);
        let mask = self.binary(other, Tensor::lower_equal_scalar, Tensor::lower_equal);
        self.tape.mask(mask)
    }

    fn equals(self, other: impl Operand<Self>) -> Mask<'t> {
        let mask = self.binary(other.like(self), Tensor::equal_scalar, Tensor::equal);
        self.tape.mask(mask)
    }

    fn unless(self, mask: Mask<'t>, replacement: impl Operand<Self>) -> Self {
        let replacement = replacement.like(self);
        if let (Content::Constant(_), Content::Place(_)) = (self.content, replacement.content) {
            return replacement.unless(!mask, self);
        }
        let mask = mask.tensor();
        let shape = common_shape([self.shape(), mask.dims(), replacement.shape()]);
        let (kept, mask) = (self.repeated(shape), repeated(mask, shape));
        self.tape.number(match replacement.content {
            Content::Constant(value) => kept.mask_fill(mask, value),
            Content::Place(_) => kept.mask_where(mask, replacement.repeated(shape)),
        })
    }

    fn times(self, value: Self) -> Self {
        if matches!(self.content, Content::Constant(weight) if weight != 0.0) {
            return value * self;
        }
        let infinite = value.abs().equals(f64::INFINITY);
        // An infinite value must not become the weight's gradient.
        let weight = match self.content {
            Content::Place(_) if self.tape.device.is_autodiff() => {
                self.unless(infinite, self.unary(Tensor::without_autodiff))
            }
            _ => self,
        };
        value.unless(infinite & self.equals(0.0), 0.0) * weight
    }

    fn abs(self) -> Self {
        self.unary(Tensor::abs)
    }

    fn sqrt(self) -> Self {
        self.unary(Tensor::sqrt)
    }

    fn exp(self) -> Self {
        self.unary(Tensor::exp)
    }

    fn ln(self) -> Self {
        self.unary(Tensor::log)
    }

    fn erf(self) -> Self {
        self.unary(Tensor::erf)
    }

    fn ln_1p(self) -> Self {
        let direct = self.unary(Tensor::log1p);
        if is_host(&self.tape.device) {
            return direct;
        }
        // Shaders round 1 + x first, and their logarithm is coarse near 1.
        let small = self.abs().below(0.25);
        let x = self.when(small, 0.0);
        let ratio = x / (x + 2.0);
        let square = ratio.square();
        let series = (((square * (2.0 / 7.0) + 0.4) * square + 2.0 / 3.0) * square + 2.0) * ratio;
        direct.unless(small, series)
    }
}
