//! The report's drawings.

use std::ops::Range;

use anyhow::Result;
use burn::module::{Module, ModuleVisitor, Param};
use plotters::coord::Shift;
use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};

use super::Sample;
use crate::data::{Target, Task};
use crate::evaluate::Outcomes;
use crate::model::read;
use crate::train::Curve;

const FONT: (&str, u32) = ("sans-serif", 14);
const MOST_CLASSES_DRAWN: usize = 12;
/// Okabe and Ito's colours, which the colour-blind can tell apart, and a grey.
const COLOURS: [RGBColor; 9] = [
    RGBColor(0, 114, 178),
    RGBColor(213, 94, 0),
    RGBColor(0, 158, 115),
    RGBColor(204, 121, 167),
    RGBColor(230, 159, 0),
    RGBColor(86, 180, 233),
    RGBColor(0, 0, 0),
    RGBColor(200, 190, 40),
    RGBColor(140, 140, 140),
];

pub struct Chart {
    pub caption: String,
    pub svg: String,
}

type Area<'a> = DrawingArea<SVGBackend<'a>, Shift>;
type Line<'a> = (&'a str, Vec<(f64, f64)>);

fn chart(
    caption: String,
    draw: impl FnOnce(ChartBuilder<'_, '_, SVGBackend>) -> Result<()>,
) -> Result<Chart> {
    let mut svg = String::new();
    {
        let area: Area = SVGBackend::with_string(&mut svg, (370, 270)).into_drawing_area();
        let mut builder = ChartBuilder::on(&area);
        builder.margin(8).x_label_area_size(36).y_label_area_size(54);
        draw(builder)?;
        area.present()?;
    }
    Ok(Chart { caption, svg })
}

fn span(values: impl Iterator<Item = f64>) -> Range<f64> {
    let (low, high) =
        values.fold((f64::MAX, f64::MIN), |(low, high), value| (low.min(value), high.max(value)));
    let margin = ((high - low) * 0.03).max(1e-3);
    if low <= high { low - margin..high + margin } else { 0.0..1.0 }
}

fn lines(
    caption: String,
    [across, up]: [&str; 2],
    legend: SeriesLabelPosition,
    mut lines: Vec<Line>,
) -> Result<Chart> {
    lines.iter_mut().for_each(|(_, points)| points.retain(|(x, y)| x.is_finite() && y.is_finite()));
    let points = || lines.iter().flat_map(|(_, points)| points);
    chart(caption, |mut builder| {
        let mut plot =
            builder.build_cartesian_2d(span(points().map(|p| p.0)), span(points().map(|p| p.1)))?;
        plot.configure_mesh()
            .disable_mesh()
            .x_labels(6)
            .y_labels(6)
            .x_desc(across)
            .y_desc(up)
            .label_style(FONT)
            .draw()?;
        for ((name, points), colour) in lines.iter().zip(COLOURS.into_iter().cycle()) {
            let series = plot.draw_series(
                LineSeries::new(points.clone(), colour.stroke_width(2)).point_size(1),
            )?;
            series.label(*name).legend(move |(x, y)| {
                PathElement::new([(x, y), (x + 16, y)], colour.stroke_width(2))
            });
        }
        plot.configure_series_labels()
            .position(legend)
            .label_font(("sans-serif", 12))
            .margin(4)
            .draw()?;
        Ok(())
    })
}

/// Bars at 0, 1, …, each with its name.
fn bars(
    caption: String,
    [across, up]: [&str; 2],
    heights: &[f64],
    name: &dyn Fn(usize) -> String,
) -> Result<Chart> {
    chart(caption, |mut builder| {
        let top = heights.iter().fold(1e-3, |top, &height| height.max(top)) * 1.05;
        let mut plot = builder.build_cartesian_2d(-0.6..heights.len() as f64 - 0.4, 0.0..top)?;
        let label = |&at: &f64| {
            if at.fract() == 0.0 && at >= 0.0 { name(at as usize) } else { String::new() }
        };
        let mut mesh = plot.configure_mesh();
        mesh.disable_mesh()
            .x_labels(heights.len().min(11) + 1)
            .y_labels(6)
            .x_label_formatter(&label);
        mesh.x_desc(across).y_desc(up).label_style(FONT).draw()?;
        let bar = |(at, &height): (usize, &f64)| {
            Rectangle::new(
                [(at as f64 - 0.42, 0.0), (at as f64 + 0.42, height)],
                COLOURS[0].filled(),
            )
        };
        plot.draw_series(heights.iter().enumerate().map(bar))?;
        Ok(())
    })
}

pub fn learning_curves(curves: &[(&str, &Curve)]) -> Result<Vec<Chart>> {
    let draw = |&(name, curve): &(&str, &Curve)| {
        let line = |part: usize| {
            curve.iter().zip(1..).map(|(losses, epoch)| (f64::from(epoch), losses[part])).collect()
        };
        let both = vec![("training", line(0)), ("validation", line(1))];
        lines(
            format!("Learning curves of {name}."),
            ["epoch", "loss"],
            SeriesLabelPosition::UpperRight,
            both,
        )
    };
    curves.iter().map(draw).collect()
}

pub fn reliability(tests: &[(&str, &Outcomes)]) -> Result<Chart> {
    let line = |&(name, outcomes): &(_, &Outcomes)| {
        let calibration = outcomes.calibration(&(0..outcomes.labels.len()).collect::<Vec<_>>());
        (
            name,
            calibration
                .bins()
                .filter(|bin| bin.count >= 10)
                .map(|bin| (bin.confidence, bin.accuracy))
                .collect(),
        )
    };
    let all = tests.iter().map(line).chain([("ideal", vec![(0.0, 0.0), (1.0, 1.0)])]).collect();
    let caption = "Reliability: how often a prediction is right at each confidence, where there are 10 or more.";
    lines(caption.into(), ["confidence", "share right"], SeriesLabelPosition::UpperLeft, all)
}

pub fn l1_path(points: &[[f64; 3]]) -> Result<Chart> {
    let line = |part: usize| points.iter().map(|point| (point[0].log10(), point[part])).collect();
    let both = vec![("share of zeros", line(1)), ("validation accuracy", line(2))];
    let caption = "The L1 path of the weights that read the inputs.";
    lines(caption.into(), ["log₁₀ strength", "share"], SeriesLabelPosition::MiddleLeft, both)
}

pub fn sample_distributions(samples: &[Sample], target: &Target) -> Result<Vec<Chart>> {
    let draw = |sample: &Sample| {
        let heights: Vec<_> = sample.shares.iter().map(|share| share.1).collect();
        let name =
            |at: usize| sample.shares.get(at).map(|share| share.0.clone()).unwrap_or_default();
        bars(format!("Test {}.", sample.title), ["rating", "probability"], &heights, &name)
    };
    samples.iter().filter(|_| target.task == Task::Rating).take(3).map(draw).collect()
}

pub fn weight_histogram(name: &str, model: &impl Module) -> Result<Chart> {
    struct Weights(Vec<f64>);
    impl ModuleVisitor for Weights {
        fn visit_float<const D: usize>(&mut self, param: &Param<burn::Tensor<D>>) {
            if D > 1 {
                self.0.extend(read(param.val()));
            }
        }
    }

    const BINS: usize = 41;
    let mut weights = Weights(Vec::new());
    model.visit(&mut weights);
    let largest = weights.0.iter().fold(1e-9, |largest, weight| weight.abs().max(largest));
    let (middle, mut counts) = ((BINS / 2) as f64, [0.0; BINS]);
    weights
        .0
        .iter()
        .for_each(|weight| counts[(middle * (1.0 + weight / largest)).round() as usize] += 1.0);
    let heights = counts.map(|count: f64| (count + 1.0).log10());
    let centre = |bin: usize| {
        if bin.is_multiple_of(10) {
            format!("{:.2}", (bin as f64 / middle - 1.0) * largest)
        } else {
            String::new()
        }
    };
    bars(format!("The weights of {name}."), ["weight", "log₁₀ count"], &heights, &centre)
}

/// Of the commonest classes. Tags have none.
pub fn confusion(name: &str, test: &Outcomes, target: &Target) -> Result<Option<Chart>> {
    if target.task == Task::Tagger {
        return Ok(None);
    }
    let mut support = vec![0; target.names.len()];
    test.labels.iter().for_each(|label| support[label[0] as usize] += 1);
    let mut classes: Vec<_> = (0..support.len()).collect();
    classes.sort_by_key(|&class| -support[class]);
    classes.truncate(MOST_CLASSES_DRAWN);
    classes.sort_unstable();
    let (size, place) =
        (classes.len(), |label: &[u32]| classes.binary_search(&(label[0] as usize)).ok());
    let mut counts = vec![0; size * size];
    for (truth, chosen) in test.labels.iter().zip(&test.predictions.chosen) {
        if let (Some(truth), Some(chosen)) = (place(truth), place(chosen)) {
            counts[truth * size + chosen] += 1;
        }
    }

    let which = if size < support.len() {
        format!(", for the {size} commonest classes")
    } else {
        String::new()
    };
    let drawing =
        chart(format!("Confusion of {name}{which}. Shades are shares of a row."), |mut builder| {
            let end = size as f64 - 0.5;
            let mut plot = builder.build_cartesian_2d(-0.5..end, end..-0.5)?;
            let label = |&at: &f64| match classes.get(at as usize).filter(|_| at.fract() == 0.0) {
                Some(&class) => target.names[class].chars().take((40 / size).min(6)).collect(),
                None => String::new(),
            };
            let mut mesh = plot.configure_mesh();
            mesh.disable_mesh()
                .x_labels(size + 1)
                .y_labels(size + 1)
                .x_label_formatter(&label)
                .y_label_formatter(&label);
            mesh.x_desc("predicted").y_desc("true").label_style(FONT).draw()?;
            for (at, &count) in counts.iter().enumerate().filter(|(_, count)| **count > 0) {
                let (x, y) = ((at % size) as f64, (at / size) as f64);
                let shade = COLOURS[5]
                    .mix(0.08 + 0.9 * f64::from(count) / f64::from(support[classes[at / size]]));
                plot.draw_series([Rectangle::new(
                    [(x - 0.5, y - 0.5), (x + 0.5, y + 0.5)],
                    shade.filled(),
                )])?;
                let style =
                    TextStyle::from(("sans-serif", 12)).pos(Pos::new(HPos::Center, VPos::Center));
                plot.draw_series([Text::new(count.to_string(), (x, y), style)])?;
            }
            Ok(())
        });
    drawing.map(Some)
}
