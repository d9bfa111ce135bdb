//! Values and gradients against PyTorch's. `reference/README.md` has the format.

use burn::Tensor;
use burn_losses::Reduction;
use burn_losses_tests::{
    announce, attempt, catalog, mismatch, on_gpu, reference_file, tensor, values,
};
use burn_regularization::Penalty;
use serde::Deserialize;
use serde_json::{Map, Value, json};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Case {
    name: String,
    op: String,
    options: Map<String, Value>,
    input: Array,
    target: Option<Array>,
    sample_weights: Option<Array>,
    reduction: Option<String>,
    upstream: Option<Array>,
    value: Option<Array>,
    grad: Option<Array>,
    refused: Option<String>,
    rtol: f64,
    atol: f64,
}

#[derive(Deserialize)]
struct Array {
    shape: Vec<usize>,
    data: Vec<Value>,
}

impl Array {
    fn values(&self) -> Vec<f64> {
        let number = |value: &Value| value.as_f64().or_else(|| value.as_str()?.parse().ok());
        self.data.iter().map(|v| number(v).expect("a number")).collect()
    }

    fn matrix(&self) -> Tensor<2> {
        tensor(&self.values(), [self.shape[0], self.shape[1..].iter().product()])
    }

    fn vector(&self) -> Tensor<1> {
        tensor(&self.values(), [self.data.len()])
    }
}

impl Case {
    fn penalty(&self) -> Result<Penalty, String> {
        let fields: &[_] = match self.op.as_str() {
            "l1" => &[("l1", "l1")],
            "l2" => &[("l2", "l2")],
            "elastic_net" => &[("l1", "l1"), ("l2", "l2")],
            op @ ("l_infinity" | "group_lasso") => &[("strength", op)],
            op => return Err(format!("unknown op {op}")),
        };
        let mut penalty = json!({});
        for (name, value) in &self.options {
            let field = fields.iter().find(|(option, _)| option == name);
            penalty[field.ok_or(format!("unknown option {name}"))?.1] = value.clone();
        }
        serde_json::from_value(penalty).map_err(|error| error.to_string())
    }

    /// The options, under the names that the configs have for them.
    fn settings(&self) -> Value {
        let as_list = |value: &Value| if value.is_array() { value.clone() } else { json!([value]) };
        let setting = |(name, value): (&String, &Value)| match name.as_str() {
            "pos_weight" => ("positive_weights".into(), as_list(value)),
            "level" => ("levels".into(), as_list(value)),
            _ => (name.clone(), value.clone()),
        };
        Value::Object(self.options.iter().map(setting).collect())
    }

    /// The result's shape and values.
    fn evaluate(&self, input: Tensor<2>) -> Result<(Vec<usize>, Tensor<1>), String> {
        let Some(target) = &self.target else {
            return Ok((vec![1], self.penalty()?.of(input)));
        };
        let entry = catalog::entry(&self.op)?;
        let loss = (entry.build)(input.dims()[1], &self.settings())?;
        let mut terms = loss.terms(input, target.matrix());
        if let Some(weights) = &self.sample_weights {
            terms = terms.weighted(weights.vector());
        }
        let result = match self.reduction.as_deref() {
            Some("none") if entry.targets.per_element() => {
                let terms = terms.unreduced::<2>();
                return Ok((terms.dims().into(), terms.flatten(0, 1)));
            }
            Some("none") => terms.unreduced(),
            Some("sum") => terms.reduce(Reduction::Sum),
            Some("mean") => terms.reduce(Reduction::Mean),
            Some("batch_mean") => terms.reduce(Reduction::BatchMean),
            other => return Err(format!("unknown reduction {other:?}")),
        };
        Ok((result.dims().into(), result))
    }

    fn check(&self) -> Result<(), String> {
        let input = self.input.matrix().require_grad();
        let outcome = attempt(|| self.evaluate(input.clone()));
        if let Some(text) = &self.refused {
            return match outcome {
                Err(message) if message.contains(text) => Ok(()),
                Err(message) => Err(format!("the refusal {message:?} lacks {text:?}")),
                Ok(result) => match values(result?.1)[..] {
                    [value] if value.is_nan() && on_gpu() => Ok(()),
                    ref got => Err(format!("gave {got:?} instead of a refusal")),
                },
            };
        }
        let (shape, result) = outcome??;
        let (Some(upstream), Some(value), Some(grad)) = (&self.upstream, &self.value, &self.grad)
        else {
            return Err("has no expected values".into());
        };
        if shape != value.shape {
            return Err(format!("has shape {shape:?}, not {:?}", value.shape));
        }
        let gradients = (result.clone() * upstream.vector()).sum().backward();
        let gradient = input.grad(&gradients).ok_or("has no gradient")?;
        let (rtol, atol) = match on_gpu() {
            true => (10.0 * self.rtol, self.atol.max(1e-5)),
            false => (self.rtol, self.atol),
        };
        for (what, got, want) in
            [("loss", values(result), value), ("gradient", values(gradient), grad)]
        {
            if let Some(mismatch) = mismatch(&got, &want.values(), rtol, atol) {
                return Err(format!("{what}: {mismatch}"));
            }
        }
        Ok(())
    }
}

#[test]
fn values_and_gradients_match_pytorch() {
    let cases: Vec<Case> = reference_file("REFERENCE_CASES", "cases.json");
    let mut failures = Vec::new();
    for case in &cases {
        let plain = || burn_formula::with_plain_path(|| case.check());
        let mut outcomes = vec![("", case.check())];
        if burn_losses_tests::backend() == "flex" {
            outcomes.push((" on the plain path", plain()));
        }
        for (path, outcome) in outcomes {
            failures.extend(outcome.err().map(|error| format!("{}{path}: {error}", case.name)));
        }
    }
    announce(&format!("{} cases checked", cases.len()));
    assert!(!cases.is_empty());
    assert!(failures.is_empty(), "these cases fail:\n{}", failures.join("\n"));
}
