//! Passes that store their outputs in the memory of their inputs, where nobody else holds it.

use burn::backend::flex::FlexTensor;
use burn::tensor::Shape;

use super::buffer::{Matrix, Output};
use super::source::Source;
use super::sweep::{BlockKernel, Operands, Sink, Sweep};

pub struct Rewrite<const N: usize, const M: usize> {
    shape: [usize; 2],
    /// The outputs' axes, which are those of the first input that is not repeated.
    dims: Shape,
    /// Each input, or else the output that has its memory.
    inputs: [Result<usize, Matrix>; N],
    pub outputs: [Output; M],
}

impl<const N: usize, const M: usize> Rewrite<N, M> {
    #[allow(clippy::result_large_err)]
    #[inline]
    pub fn new(shape: [usize; 2], inputs: [Matrix; N]) -> Self {
        let whole = inputs.iter().find(|input| input.shape == shape);
        let dims = whole.map_or_else(|| shape.into(), |input| input.dims().clone());
        let (mut outputs, mut recycled) = ([const { None }; M], 0);
        let inputs = inputs.map(|input| {
            if recycled == M || input.shape != shape {
                return Err(input);
            }
            #[cfg(target_os = "linux")]
            if N > 1 && super::pages::are_out_of_step(input.values()) {
                return Err(input);
            }
            outputs[recycled] = Some(input.recycled()?);
            recycled += 1;
            Ok(recycled - 1)
        });
        let outputs =
            outputs.map(|output| output.unwrap_or_else(|| Output::fresh(shape[0] * shape[1])));
        Self { shape, dims, inputs, outputs }
    }

    pub fn sources(&self) -> [Source<'_>; N] {
        self.inputs.each_ref().map(|input| match input {
            Ok(output) => Source::Overwritten(&self.outputs[*output]),
            Err(kept) => Source::of(kept, self.shape),
        })
    }

    pub fn sinks(&self) -> [Sink<'_>; M] {
        self.outputs.each_ref().map(Sink::Store)
    }

    /// # Safety
    ///
    /// Every value of the outputs must have been written.
    #[inline]
    pub unsafe fn finish(self) -> [FlexTensor; M] {
        self.outputs.map(|output| unsafe { output.finish(self.dims.clone()) })
    }
}

/// The outputs of a kernel that sees `inputs` and then `extra`.
#[inline]
pub fn overwrite<const N: usize, const M: usize>(
    shape: [usize; 2],
    inputs: [Matrix; N],
    extra: &[Source],
    kernel: BlockKernel,
) -> [FlexTensor; M] {
    let rewrite = Rewrite::new(shape, inputs);
    let sweep =
        |sources: &[Source]| Sweep { shape, sources, sinks: &rewrite.sinks(), kernel }.run();
    match extra {
        [] => sweep(&rewrite.sources()),
        _ => sweep(
            &rewrite.sources().into_iter().chain(extra.iter().cloned()).collect::<Operands<_>>(),
        ),
    };
    // SAFETY: a sweep fills its stores.
    unsafe { rewrite.finish() }
}
