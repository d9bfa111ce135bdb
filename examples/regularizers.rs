//! Trains one classifier under each regularizer, over several seeds.

use burn_losses_examples::{Knob, Options, Regularization, Result, compare_regularizers, data};
use burn_regularization::{Constraint, Penalty, RegularizerConfig};

fn penalized(penalty: Penalty) -> Regularization {
    Regularization {
        rules: RegularizerConfig::new().penalize(penalty),
        ..Regularization::default()
    }
}

fn capped(norm: f64) -> Regularization {
    let rules = RegularizerConfig::new().constrain(Constraint::MaxNorm(norm));
    Regularization { rules, ..Regularization::default() }
}

/// Each knob has the strength that the search starts from, and the factor that it moves by.
const KNOBS: &[Knob] = &[
    Knob::fixed("none", |_| Regularization::default()),
    Knob::new("l1", 1e-4, 3.0, |strength| penalized(Penalty::l1(strength))),
    Knob::new("l2", 1e-3, 3.0, |strength| penalized(Penalty::l2(strength))),
    Knob::new("elastic_net", 1e-4, 3.0, |strength| {
        penalized(Penalty::elastic_net(strength / 2.0, 5.0 * strength))
    }),
    Knob::new("l_infinity", 0.1, 3.0, |strength| penalized(Penalty::l_infinity(strength))),
    Knob::new("max_norm", 1.0, 1.5, capped),
    Knob::new("dropout", 1.0, 2.0, |odds| Regularization {
        dropout: odds / (1.0 + odds),
        ..Regularization::default()
    }),
    Knob::new("dropout_max_norm", 1.5, 1.5, |norm| Regularization { dropout: 0.3, ..capped(norm) }),
    Knob::fixed("early_stopping", |_| Regularization {
        early_stopping: true,
        ..Regularization::default()
    }),
];

/// What the command prints.
pub fn run(options: &Options) -> Result<String> {
    compare_regularizers(options, KNOBS, data::digits)
}

fn main() -> std::process::ExitCode {
    burn_losses_examples::main(run)
}
