//! Arithmetic in vector lanes, on the instruction set that `pulp` picks at run time.

mod dual;
mod lanes;
mod math;
pub mod slices;

pub use dual::Dual;
pub use lanes::{Bits, Lanes, MAX_LANES};
use pulp::{Arch, Simd, WithSimd};

/// Runs `kernel` with the best instruction set of this processor.
#[inline(always)]
pub fn vectorized<K: WithSimd>(kernel: K) -> K::Output {
    Arch::new().dispatch(kernel)
}

/// Lets the compiler vectorize `work`, which is marked `#[inline(always)]`. Under any other bound
/// than `FnOnce`, a closure is called through a shim that is not inlined.
#[inline(always)]
pub fn auto_vectorized<T>(work: impl FnOnce() -> T) -> T {
    vectorized(work)
}

/// [`Lanes::COUNT`] on this processor.
pub fn lane_count() -> usize {
    struct Count;

    impl WithSimd for Count {
        type Output = usize;

        fn with_simd<S: Simd>(self, _: S) -> usize {
            Lanes::<S>::COUNT
        }
    }
    vectorized(Count)
}
