//! The innermost loop of an element-wise pass, and the ways to evaluate a formula in it.

use pulp::{Simd, WithSimd};

use super::simd::{Dual, Lanes, vectorized};
use super::sweep::Block;
use crate::{Formula, Map, Real};

/// `M` vectors computed from `N`.
pub trait Kernel<const N: usize, const M: usize>: Copy {
    fn vectors<S: Simd>(&self, inputs: [Lanes<S>; N]) -> [Lanes<S>; M];

    /// Computes the block's first `M` outputs from its first `N` inputs.
    fn run(self, block: Block) {
        vectorized(Loop::<Self, N, M> {
            kernel: self,
            inputs: *block.inputs.first_chunk().expect("a source for each input"),
            outputs: *block.outputs.first_chunk().expect("a sink for each output"),
            count: block.count,
        });
    }
}

struct Loop<K, const N: usize, const M: usize> {
    kernel: K,
    inputs: [*const f32; N],
    outputs: [*mut f32; M],
    count: usize,
}

// Array helpers such as `map` are not always inlined, and would lose the vector instructions.
#[allow(clippy::needless_range_loop)]
impl<K: Kernel<N, M>, const N: usize, const M: usize> WithSimd for Loop<K, N, M> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let (kernel, from, to, count) = (self.kernel, self.inputs, self.outputs, self.count);
        let mut at = 0;
        while at < count {
            let mut inputs = [Lanes::splat(simd, 0.0); N];
            for index in 0..N {
                // SAFETY: a block is whole vectors.
                inputs[index] = unsafe { Lanes::read(simd, from[index].add(at)) };
            }
            let outputs = kernel.vectors(inputs);
            for index in 0..M {
                // SAFETY: as above.
                unsafe { outputs[index].write(to[index].add(at)) };
            }
            at += Lanes::<S>::COUNT;
        }
    }
}

/// `inputs` as constants, with `first` in place of the first.
#[inline(always)]
fn duals<S: Simd, const N: usize>(first: Dual<S>, inputs: [Lanes<S>; N]) -> [Dual<S>; N] {
    let mut duals = [first; N];
    for index in 1..N {
        duals[index] = Dual::fixed(inputs[index]);
    }
    duals
}

/// A map's outputs.
#[derive(Clone, Copy)]
pub struct Outputs<F>(pub F);

impl<F: Map<N, M>, const N: usize, const M: usize> Kernel<N, M> for Outputs<F> {
    #[inline(always)]
    fn vectors<S: Simd>(&self, inputs: [Lanes<S>; N]) -> [Lanes<S>; M] {
        let outputs = self.0.outputs(duals(Dual::fixed(inputs[0]), inputs));
        let mut values = [inputs[0]; M];
        for index in 0..M {
            values[index] = outputs[index].value;
        }
        values
    }
}

/// The first `M` of a formula's value and its slopes by each input but the second, times a scale.
#[derive(Clone, Copy)]
pub struct Scaled<F>(pub F, pub f32);

impl<F: Formula<N>, const N: usize, const M: usize> Kernel<N, M> for Scaled<F> {
    #[inline(always)]
    fn vectors<S: Simd>(&self, inputs: [Lanes<S>; N]) -> [Lanes<S>; M] {
        let result = self.0.value(duals(Dual::input(inputs[0], M > 1), inputs));
        let scale = inputs[0].constant(self.1);
        let mut outputs = [result.slope() * scale; M];
        outputs[0] = result.value * scale;
        // Written out, since the compiler would not unroll a loop around a long formula.
        macro_rules! slopes_by {
            ($($input:literal)*) => {$(
                if const { M > $input } {
                    let mut duals = duals(Dual::fixed(inputs[0]), inputs);
                    duals[$input % N] = Dual::input(inputs[$input % N], true);
                    outputs[$input % M] = self.0.value(duals).slope() * scale;
                }
            )*};
        }
        slopes_by!(2 3 4);
        const { assert!(M <= 5) };
        outputs
    }
}

/// The gradient through a formula that is affine in its first input, whose place the upstream
/// gradient takes.
#[derive(Clone, Copy)]
pub struct AffineGradient<F>(pub F);

impl<F: Formula<N>, const N: usize> Kernel<N, 1> for AffineGradient<F> {
    #[inline(always)]
    fn vectors<S: Simd>(&self, inputs: [Lanes<S>; N]) -> [Lanes<S>; 1] {
        let first = Dual::moving(inputs[0].constant(0.0), inputs[0]);
        [self.0.value(duals(first, inputs)).slope()]
    }
}

/// A value times its weight, where weight 0 gives 0 whatever the value.
#[derive(Clone, Copy)]
pub struct Weighed;

impl Formula<2> for Weighed {
    #[inline(always)]
    fn value<R: Real>(&self, [value, weight]: [R; 2]) -> R {
        (value * weight).unless(weight.equals(0.0), 0.0)
    }
}
