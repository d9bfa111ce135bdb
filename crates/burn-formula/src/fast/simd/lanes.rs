//! Operators for `pulp`'s vectors.

use std::ops::{Add, BitAnd, BitOr, Div, Mul, Neg, Not, Sub};

use pulp::Simd;

use crate::noise::Words;

/// The most f32 in a vector of any instruction set.
pub const MAX_LANES: usize = 16;

#[derive(Clone, Copy)]
pub struct Lanes<S: Simd>(S, S::f32s);

#[derive(Clone, Copy)]
pub struct Bits<S: Simd>(S, S::u32s);

#[derive(Clone, Copy)]
pub struct Mask<S: Simd>(S, S::m32s);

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

macro_rules! operators {
    ($vector:ident: $($operator:ident $method:ident $instruction:ident),*) => {$(
        impl<S: Simd> $operator for $vector<S> {
            type Output = Self;

            inlined! {
                fn $method(self, other: Self) -> Self {
                    Self(self.0, self.0.$instruction(self.1, other.1))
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
            Self(self.0, self.0.neg_f32s(self.1))
        }
    }
}

impl<S: Simd> Not for Mask<S> {
    type Output = Self;

    inlined! {
        fn not(self) -> Self {
            Self(self.0, self.0.not_m32s(self.1))
        }
    }
}

impl<S: Simd> Mask<S> {
    inlined! {
        pub fn any(self) -> bool {
            bytemuck::bytes_of(&self.1) != &[0; 4 * MAX_LANES][..size_of::<S::m32s>()]
        }
    }
}

impl<S: Simd> Lanes<S> {
    pub const COUNT: usize = S::F32_LANES;

    inlined! {
        pub fn splat(simd: S, value: f32) -> Self {
            Self(simd, simd.splat_f32s(value))
        }

        pub fn constant(self, value: f32) -> Self {
            Self::splat(self.0, value)
        }

        /// `0, 1, 2, …`
        pub fn indices(simd: S) -> Self {
            let indices: [f32; MAX_LANES] = std::array::from_fn(|lane| lane as f32);
            Self::first_of(simd, &indices)
        }

        pub fn first_of(simd: S, values: &[f32; MAX_LANES]) -> Self {
            const { assert!(S::F32_LANES <= MAX_LANES) };
            // SAFETY: the array holds a whole vector.
            unsafe { Self::read(simd, values.as_ptr()) }
        }

        pub fn to_array(self) -> [f32; MAX_LANES] {
            let mut values = [0.0; MAX_LANES];
            // SAFETY: the array holds a whole vector.
            unsafe { self.write(values.as_mut_ptr()) };
            values
        }

        /// # Safety
        ///
        /// `from` must be readable for [`Self::COUNT`] values.
        pub unsafe fn read(simd: S, from: *const f32) -> Self {
            Self(simd, unsafe { from.cast::<S::f32s>().read_unaligned() })
        }

        /// # Safety
        ///
        /// `to` must be writable for [`Self::COUNT`] values.
        pub unsafe fn write(self, to: *mut f32) {
            unsafe { to.cast::<S::f32s>().write_unaligned(self.1) }
        }

        /// `values`, then zeros.
        pub fn read_partly(simd: S, values: &[f32]) -> Self {
            Self(simd, simd.partial_load_f32s(values))
        }

        /// # Safety
        ///
        /// `to` must be writable for `count` values, which is at most [`Self::COUNT`].
        pub unsafe fn write_first(self, count: usize, to: *mut f32) {
            let mask = self.0.mask_between_m32s(0, count as u32);
            unsafe { self.0.mask_store_ptr_f32s(mask, to, self.1) }
        }

        /// `self · factor + addend`.
        pub fn mul_add(self, factor: Self, addend: Self) -> Self {
            Self(self.0, self.0.mul_add_e_f32s(self.1, factor.1, addend.1))
        }

        pub fn abs(self) -> Self {
            Self(self.0, self.0.abs_f32s(self.1))
        }

        pub fn sqrt(self) -> Self {
            Self(self.0, self.0.sqrt_f32s(self.1))
        }

        pub fn below(self, other: Self) -> Mask<S> {
            Mask(self.0, self.0.less_than_f32s(self.1, other.1))
        }

        pub fn at_most(self, other: Self) -> Mask<S> {
            Mask(self.0, self.0.less_than_or_equal_f32s(self.1, other.1))
        }

        pub fn equals(self, other: Self) -> Mask<S> {
            Mask(self.0, self.0.equal_f32s(self.1, other.1))
        }

        pub fn unless(self, mask: Mask<S>, replacement: Self) -> Self {
            Self(self.0, self.0.select_f32s(mask.1, replacement.1, self.1))
        }

        /// The larger of the two, and `self` if either is NaN.
        pub fn raised_to(self, other: Self) -> Self {
            self.unless(self.below(other), other)
        }

        /// The smaller of the two, and `self` if either is NaN.
        pub fn lowered_to(self, other: Self) -> Self {
            self.unless(other.below(self), other)
        }

        pub fn sum(self) -> f32 {
            self.0.reduce_sum_f32s(self.1)
        }

        pub fn max(self) -> f32 {
            self.0.reduce_max_f32s(self.1)
        }

        pub fn bits(self) -> Bits<S> {
            Bits(self.0, self.0.transmute_u32s_f32s(self.1))
        }
    }
}

impl<S: Simd> Bits<S> {
    inlined! {
        /// `first, first + 1, …`
        pub fn counting_from(simd: S, first: u32) -> Self {
            let indices: [u32; MAX_LANES] = std::array::from_fn(|lane| lane as u32);
            let indices = Lanes::first_of(simd, &bytemuck::cast(indices)).bits();
            indices + indices.constant(first)
        }

        pub fn constant(self, value: u32) -> Self {
            Self(self.0, self.0.splat_u32s(value))
        }

        pub fn shift_left(self, amount: u32) -> Self {
            Self(self.0, self.0.wrapping_dyn_shl_u32s(self.1, self.constant(amount).1))
        }

        pub fn shift_right(self, amount: u32) -> Self {
            Self(self.0, self.0.wrapping_dyn_shr_u32s(self.1, self.constant(amount).1))
        }

        pub fn floats(self) -> Lanes<S> {
            Lanes(self.0, self.0.transmute_f32s_u32s(self.1))
        }
    }
}

impl<S: Simd> Words for Bits<S> {
    inlined! {
        fn xor(self, constant: u32) -> Self {
            Self(self.0, self.0.xor_u32s(self.1, self.constant(constant).1))
        }

        fn fold(self, shift: u32) -> Self {
            Self(self.0, self.0.xor_u32s(self.1, self.shift_right(shift).1))
        }

        fn multiply(self, factor: u32) -> Self {
            Self(self.0, self.0.mul_u32s(self.1, self.constant(factor).1))
        }
    }
}
