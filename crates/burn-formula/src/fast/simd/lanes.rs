//! Operators for `pulp`'s vectors.
//!
//! Each type here is a pair of the processor's vectors. A formula is one long chain of dependent
//! instructions, and a second chain beside it fills the time that each of them takes to finish.

use std::ops::{Add, BitAnd, BitOr, Div, Mul, Neg, Not, Sub};

use pulp::Simd;

use crate::noise::Words;

/// The most f32 in the [`Lanes`] of any instruction set.
pub const MAX_LANES: usize = 32;

#[derive(Clone, Copy)]
pub struct Lanes<S: Simd>(S, [S::f32s; 2]);

#[derive(Clone, Copy)]
pub struct Bits<S: Simd>(S, [S::u32s; 2]);

#[derive(Clone, Copy)]
pub struct Mask<S: Simd>(S, [S::m32s; 2]);

/// Inlines in optimized builds only. Unoptimized code gives every inlined temporary its own stack
/// slot, and a long formula would overflow the stack.
macro_rules! inlined {
    ($($function:item)*) => {$(
        #[cfg_attr(not(debug_assertions), inline(always))]
        #[cfg_attr(debug_assertions, inline)]
        $function
    )*};
}
pub(super) use inlined;

/// One instruction on each half of its operands.
macro_rules! both {
    ($result:ident: $instruction:ident($first:expr $(, $other:expr)*)) => {
        $result(
            $first.0,
            [
                $first.0.$instruction($first.1[0] $(, $other.1[0])*),
                $first.0.$instruction($first.1[1] $(, $other.1[1])*),
            ],
        )
    };
}

macro_rules! operators {
    ($vector:ident: $($operator:ident $method:ident $instruction:ident),*) => {$(
        impl<S: Simd> $operator for $vector<S> {
            type Output = Self;

            inlined! {
                fn $method(self, other: Self) -> Self {
                    both!(Self: $instruction(self, other))
                }
            }
        }
    )*};
}
operators!(Lanes: Add add add_f32s, Sub sub sub_f32s, Mul mul mul_f32s, Div div div_f32s);
operators!(Bits: Add add add_u32s, BitAnd bitand and_u32s, BitOr bitor or_u32s);
operators!(Mask: BitAnd bitand and_m32s, BitOr bitor or_m32s);

impl<S: Simd> Neg for Lanes<S> {
    type Output = Self;

    inlined! {
        fn neg(self) -> Self {
            both!(Self: neg_f32s(self))
        }
    }
}

impl<S: Simd> Not for Mask<S> {
    type Output = Self;

    inlined! {
        fn not(self) -> Self {
            both!(Self: not_m32s(self))
        }
    }
}

impl<S: Simd> Mask<S> {
    inlined! {
        pub fn any(self) -> bool {
            let either = self.0.or_m32s(self.1[0], self.1[1]);
            bytemuck::bytes_of(&either) != &[0; 4 * MAX_LANES][..size_of::<S::m32s>()]
        }
    }
}

impl<S: Simd> Lanes<S> {
    pub const COUNT: usize = 2 * S::F32_LANES;

    /// Whether the processor's maximum and minimum give their second operand if either is NaN.
    const EXTREMES_KEEP_SECOND: bool = cfg!(target_arch = "x86_64") && S::F32_LANES > 1;

    inlined! {
        pub fn splat(simd: S, value: f32) -> Self {
            Self(simd, [simd.splat_f32s(value); 2])
        }

        pub fn constant(self, value: f32) -> Self {
            Self::splat(self.0, value)
        }

        /// `0, 1, 2, …`
        pub fn indices(simd: S) -> Self {
            Self::first_of(simd, &INDICES.0)
        }

        pub fn first_of(simd: S, values: &[f32; MAX_LANES]) -> Self {
            const { assert!(Self::COUNT <= MAX_LANES) };
            // SAFETY: the array holds a whole vector.
            unsafe { Self::read(simd, values.as_ptr()) }
        }

        pub fn put_first_in(self, values: &mut [f32; MAX_LANES]) {
            // SAFETY: the array holds a whole vector.
            unsafe { self.write(values.as_mut_ptr()) };
        }

        /// # Safety
        ///
        /// `from` must be readable for [`Self::COUNT`] values.
        pub unsafe fn read(simd: S, from: *const f32) -> Self {
            let from = from.cast::<S::f32s>();
            Self(simd, unsafe { [from.read_unaligned(), from.add(1).read_unaligned()] })
        }

        /// # Safety
        ///
        /// `to` must be writable for [`Self::COUNT`] values.
        pub unsafe fn write(self, to: *mut f32) {
            let to = to.cast::<S::f32s>();
            unsafe {
                to.write_unaligned(self.1[0]);
                to.add(1).write_unaligned(self.1[1]);
            }
        }

        /// `values`, then zeros.
        pub fn read_partly(simd: S, values: &[f32]) -> Self {
            match values.split_at_checked(S::F32_LANES) {
                Some((first, rest)) => Self(simd, [simd.partial_load_f32s(first), simd.partial_load_f32s(rest)]),
                None => Self(simd, [simd.partial_load_f32s(values), simd.splat_f32s(0.0)]),
            }
        }

        /// # Safety
        ///
        /// `to` must be writable for `count` values, which is below [`Self::COUNT`].
        pub unsafe fn write_first(self, count: usize, mut to: *mut f32) {
            let mut part = self.1[0];
            if count >= S::F32_LANES {
                unsafe { to.cast::<S::f32s>().write_unaligned(part) };
                (part, to) = (self.1[1], to.wrapping_add(S::F32_LANES));
            }
            if !count.is_multiple_of(S::F32_LANES) {
                let mask = self.0.mask_between_m32s(0, (count % S::F32_LANES) as u32);
                unsafe { self.0.mask_store_ptr_f32s(mask, to, part) }
            }
        }

        /// `self · factor + addend`.
        pub fn mul_add(self, factor: Self, addend: Self) -> Self {
            both!(Self: mul_add_e_f32s(self, factor, addend))
        }

        pub fn abs(self) -> Self {
            both!(Self: abs_f32s(self))
        }

        pub fn sqrt(self) -> Self {
            both!(Self: sqrt_f32s(self))
        }

        pub fn below(self, other: Self) -> Mask<S> {
            both!(Mask: less_than_f32s(self, other))
        }

        pub fn at_most(self, other: Self) -> Mask<S> {
            both!(Mask: less_than_or_equal_f32s(self, other))
        }

        pub fn equals(self, other: Self) -> Mask<S> {
            both!(Mask: equal_f32s(self, other))
        }

        pub fn unless(self, mask: Mask<S>, replacement: Self) -> Self {
            both!(Self: select_f32s(mask, replacement, self))
        }

        /// `self.unless(mask, 0)`, which is cheaper where a mask is a vector of bits.
        pub fn cleared(self, mask: Mask<S>) -> Self {
            let Mask(simd, [first, second]) = !mask;
            match (bytemuck::try_cast(first), bytemuck::try_cast(second)) {
                (Ok(first), Ok(second)) => (self.bits() & Bits(simd, [first, second])).floats(),
                _ => self.unless(mask, self.constant(0.0)),
            }
        }

        /// The larger of the two, and `self` if either is NaN.
        pub fn raised_to(self, other: Self) -> Self {
            match Self::EXTREMES_KEEP_SECOND {
                true => both!(Self: max_f32s(other, self)),
                false => self.unless(self.below(other), other),
            }
        }

        /// The smaller of the two, and `self` if either is NaN.
        pub fn lowered_to(self, other: Self) -> Self {
            match Self::EXTREMES_KEEP_SECOND {
                true => both!(Self: min_f32s(other, self)),
                false => self.unless(other.below(self), other),
            }
        }

        pub fn sum(self) -> f32 {
            self.0.reduce_sum_f32s(self.0.add_f32s(self.1[0], self.1[1]))
        }

        /// The lanes must hold no NaN.
        pub fn max(self) -> f32 {
            self.0.reduce_max_f32s(self.0.max_f32s(self.1[0], self.1[1]))
        }

        pub fn bits(self) -> Bits<S> {
            both!(Bits: transmute_u32s_f32s(self))
        }
    }
}

/// `0, 1, 2, …` as floats, and as the floats whose bits they are.
const INDICES: ([f32; MAX_LANES], [f32; MAX_LANES]) = {
    let (mut indices, mut lane) = (([0.0; MAX_LANES], [0.0; MAX_LANES]), 0);
    while lane < MAX_LANES {
        (indices.0[lane], indices.1[lane]) = (lane as f32, f32::from_bits(lane as u32));
        lane += 1;
    }
    indices
};

impl<S: Simd> Bits<S> {
    inlined! {
        /// `first, first + 1, …`
        pub fn counting_from(simd: S, first: u32) -> Self {
            let indices = Lanes::first_of(simd, &INDICES.1).bits();
            indices + indices.constant(first)
        }

        pub fn constant(self, value: u32) -> Self {
            Self(self.0, [self.0.splat_u32s(value); 2])
        }

        pub fn shift_left(self, amount: u32) -> Self {
            both!(Self: wrapping_dyn_shl_u32s(self, self.constant(amount)))
        }

        pub fn shift_right(self, amount: u32) -> Self {
            both!(Self: wrapping_dyn_shr_u32s(self, self.constant(amount)))
        }

        pub fn floats(self) -> Lanes<S> {
            both!(Lanes: transmute_f32s_u32s(self))
        }
    }
}

impl<S: Simd> Words for Bits<S> {
    inlined! {
        fn xor(self, constant: u32) -> Self {
            both!(Self: xor_u32s(self, self.constant(constant)))
        }

        fn fold(self, shift: u32) -> Self {
            let shifted = self.shift_right(shift);
            both!(Self: xor_u32s(self, shifted))
        }

        fn multiply(self, factor: u32) -> Self {
            both!(Self: mul_u32s(self, self.constant(factor)))
        }
    }
}
