//! Takes a mean's divisor through burn-train, which only sums gradients.

use burn::Tensor;
use burn::module::{Module, ModuleVisitor, Param};
use burn::optim::{GradientsParams, MultiGradientsParams};
use burn::tensor::Device;

use crate::Total;
use crate::total::inverse;

/// Makes a step on several batches or devices equal to one on all their rows together.
///
/// Make it a field of your model. It holds one parameter, whose gradient is each part's divisor, so
/// Burn adds up the divisors along with the other gradients. Call [`Self::carry`] in
/// `TrainStep::step`, and [`Self::divide`] in `optimize` or [`Self::divide_multi`] in
/// `optimize_multi`.
///
/// ```
/// # use burn::optim::{GradientsAccumulator, GradientsParams};
/// # use burn::prelude::*;
/// # use burn_losses::*;
/// #[derive(Module, Debug)]
/// struct Model {
///     layer: nn::Linear,
///     divisor: Divisor,
/// }
/// # let device = Device::flex().autodiff();
/// # let layer = nn::LinearConfig::new(1, 1).with_initializer(burn::module::Initializer::Zeros).init(&device);
/// let model = Model { layer, divisor: Divisor::new(&device) };
///
/// let (loss, mut parts) = (SquaredErrorLossConfig::new().init(), GradientsAccumulator::new());
/// for (rows, target) in [(1, 4.0), (3, 0.0)] {
///     let ones = Tensor::<2>::ones([rows, 1], &device);
///     let total = loss.terms(model.layer.forward(ones.clone()), ones * target).total(Reduction::Mean);
///     let gradients = model.divisor.carry(total).backward();
///     parts.accumulate(&model, GradientsParams::from_grads(gradients, &model));
/// }
/// let gradients = model.divisor.divide(&model, parts.grads());
/// assert_eq!(gradients.get::<2>(model.layer.weight.id).unwrap().into_scalar::<f32>(), -2.0);
/// ```
#[derive(Module, Debug)]
pub struct Divisor {
    carrier: Param<Tensor<1>>,
}

impl Divisor {
    /// Creates the field.
    pub fn new(device: &Device) -> Self {
        Self { carrier: Param::from_tensor(Tensor::zeros([1], device)) }
    }

    /// What to call `backward` on: the total's sum, with its divisor on board.
    ///
    /// # Panics
    ///
    /// If this field is frozen while the sum needs a gradient.
    #[track_caller]
    pub fn carry(&self, total: Total) -> Tensor<1> {
        let Some(divisor) = total.divisor else { return total.sum };
        let carrier = self.carrier.val();
        assert!(
            carrier.is_tracked() || !total.sum.is_tracked(),
            "a Divisor must not be frozen, or nothing would be divided"
        );
        total.sum + carrier.cast(divisor.dtype()) * divisor.without_autodiff()
    }

    /// The summed `gradients` of `model`, divided by the sum of their divisors.
    #[must_use]
    pub fn divide(&self, model: &impl Module, mut gradients: GradientsParams) -> GradientsParams {
        match gradients.remove(self.carrier.id) {
            Some(divisor) => scaled(model, gradients, inverse(divisor)),
            None => gradients,
        }
    }

    /// [`Self::divide`], for gradients that are still on their own devices.
    #[must_use]
    pub fn divide_multi(
        &self,
        model: &impl Module,
        mut gradients: MultiGradientsParams,
    ) -> MultiGradientsParams {
        let Some((divisor, _)) = gradients.remove(self.carrier.id) else { return gradients };
        let factor = inverse(divisor);
        let divided = |(part, device)| (scaled(model, part, factor.clone()), device);
        MultiGradientsParams { grads: gradients.grads.into_iter().map(divided).collect() }
    }
}

fn scaled(model: &impl Module, gradients: GradientsParams, factor: Tensor<1>) -> GradientsParams {
    /// Moves each gradient across, so that a tied parameter's is scaled once.
    struct Scale {
        from: GradientsParams,
        to: GradientsParams,
        factor: Tensor<1>,
    }

    impl ModuleVisitor for Scale {
        fn visit_float<const D: usize>(&mut self, param: &Param<Tensor<D>>) {
            if let Some(gradient) = self.from.remove::<D>(param.id) {
                let (dtype, gradient) = (gradient.dtype(), burn_formula::widened(gradient));
                let factor =
                    self.factor.clone().to_device(&gradient.device()).cast(gradient.dtype());
                self.to.register(param.id, (gradient * factor.unsqueeze::<D>()).cast(dtype));
            }
        }
    }

    let mut scale = Scale { from: gradients, to: GradientsParams::new(), factor };
    model.visit(&mut scale);
    scale.to
}
