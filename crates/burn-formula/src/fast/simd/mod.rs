//! Arithmetic in vector lanes, on the instruction set that `pulp` picks at run time.

mod dual;
mod lanes;
mod math;

pub use dual::Dual;
pub use lanes::{Bits, Lanes, MAX_LANES};
use pulp::{Arch, Simd, WithSimd};

/// Runs `kernel` with the best instruction set of this processor.
#[inline(always)]
pub fn vectorized<K: WithSimd>(kernel: K) -> K::Output {
    Arch::new().dispatch(kernel)
}

/// How many f32 a vector holds under [`vectorized`].
pub fn lane_count() -> usize {
    struct LaneCount;
    impl WithSimd for LaneCount {
        type Output = usize;

        fn with_simd<S: Simd>(self, _: S) -> usize {
            S::F32_LANES
        }
    }
    vectorized(LaneCount)
}
