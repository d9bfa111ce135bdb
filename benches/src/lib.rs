//! Times each operation through the public API, beside Burn's own or the obvious tensor code.

mod contest;
mod measure;
mod ops;
mod setup;

use std::io::Write;
use std::path::PathBuf;

use anyhow::{Context, Result, anyhow, ensure};
use burn::tensor::Device;
use clap::Parser;
use contest::Agreement;
use ops::{Op, Shapes};
use serde::Serialize;
use setup::Setup;

/// Times forward plus backward, ours beside Burn's.
#[derive(Parser)]
pub struct Options {
    /// Runs only these operations. `cross_entropy` includes `cross_entropy/weights` and so on.
    #[arg(long, value_name = "OP,…", value_delimiter = ',')]
    only: Vec<String>,
    /// Leaves out the variants that `--only` does not name in full.
    #[arg(long)]
    exact: bool,
    /// Replaces the default shapes.
    #[arg(long, value_name = "ROWSxCOLUMNS,…", value_delimiter = ',', value_parser = shape)]
    shapes: Vec<[usize; 2]>,
    /// The time to spend on each side of each cell. Linux may keep a new process on one core for
    /// a fifth of a second.
    #[arg(long, default_value_t = 0.5)]
    seconds: f64,
    /// The back end, if several are compiled in.
    #[arg(long, default_value = burn_formula::backend_name())]
    backend: String,
    /// Times our side alone.
    #[arg(long)]
    no_burn: bool,
    /// Prints each cell as a line of JSON.
    #[arg(long)]
    json: bool,
    /// Prints the cells as JSON, and runs nothing.
    #[arg(long)]
    list: bool,
    /// Writes a cell's inputs and our results into this folder, as raw f32.
    #[arg(long, value_name = "DIR")]
    dump: Option<PathBuf>,
    /// Cargo passes this.
    #[arg(long, hide = true)]
    bench: bool,
}

const DEFAULT_SHAPES: [[usize; 2]; 5] =
    [[64, 10], [4096, 10], [65536, 1], [256, 1000], [1024, 32000]];

fn shape(text: &str) -> Result<[usize; 2]> {
    let (rows, columns) = text.split_once(['x', 'X', '×']).context("write it as in 256x1000")?;
    let shape = [rows.trim().parse()?, columns.trim().parse()?];
    ensure!(!shape.contains(&0), "a length must be at least 1");
    Ok(shape)
}

#[derive(Default, Serialize)]
struct Cell {
    op: &'static str,
    shape: String,
    /// Whether it is one of the f32 cells without options, over which the mean is taken.
    plain: bool,
    ours_us: f64,
    burn_us: Option<f64>,
    /// A loop that only reads and writes as much memory.
    bare_us: Option<f64>,
    /// How far our first run raised the process's memory.
    ours_mb: Option<f64>,
    agreement: Agreement,
    threads: usize,
    dumped: setup::Manifest,
}

impl Options {
    fn cells(&self) -> Result<Vec<(Op, [usize; 2])>> {
        let is_named =
            |op: &Op, name: &str| op.name == name || (!self.exact && op.family() == name);
        let all = ops::all();
        for name in &self.only {
            let names: Vec<_> = all.iter().map(|op| op.name).collect();
            ensure!(all.iter().any(|op| is_named(op, name)), "no op {name:?} among {names:?}");
        }
        let shapes = if self.shapes.is_empty() { &DEFAULT_SHAPES } else { &self.shapes[..] };
        let mut cells = Vec::new();
        for op in all {
            let is_asked_for = self.only.iter().any(|name| is_named(&op, name));
            let own: Vec<_> = match op.shapes {
                _ if !is_asked_for && !self.only.is_empty() => continue,
                Shapes::Any => shapes.into(),
                Shapes::Classes => shapes.iter().copied().filter(|shape| shape[1] > 1).collect(),
                Shapes::Own(own) if self.shapes.is_empty() => own.into(),
                Shapes::Own(own) if own.iter().any(|shape| shapes.contains(shape)) => {
                    own.iter().copied().filter(|shape| shapes.contains(shape)).collect()
                }
                Shapes::Own(own) if is_asked_for => own.into(),
                Shapes::Own(_) => continue,
            };
            cells.extend(own.into_iter().map(|shape| (op, shape)));
        }
        Ok(cells)
    }

    fn time(&self, op: Op, shape: [usize; 2], device: &Device, cell: &mut Cell) -> Result<()> {
        let mut setup = Setup::new(shape, device, self.dump.clone());
        let mut contest = (op.build)(&mut setup);
        let (ours, megabytes) = measure::with_peak_memory(&mut contest.ours);
        (cell.ours_mb, cell.agreement) = (megabytes, contest.agreement);
        setup.dump_outcome(&ours);
        let mut burn = contest.burn.filter(|_| !self.no_burn);
        if let Some(burn) = &mut burn {
            contest.agreement.check(&ours, &burn(), shape[0])?;
        }
        drop(ours);

        let time = |run: &mut contest::Run| {
            let synced = || {
                let outcome = run();
                device.sync().expect("the device works");
                drop(outcome);
            };
            measure::median_microseconds(self.seconds, synced) / contest.steps as f64
        };
        (cell.ours_us, cell.burn_us) = (time(&mut contest.ours), burn.as_mut().map(time));
        cell.bare_us = (contest.traffic.filter(|_| burn_formula::is_host(device)))
            .map(|traffic| measure::bare_pass(traffic, shape[0] * shape[1], self.seconds));
        cell.dumped = setup.finish()?;
        Ok(())
    }
}

/// Runs the cells that `options` choose, and prints a line for each.
pub fn run(options: &Options, out: &mut impl Write) -> Result<()> {
    let device = burn_formula::named_device(&options.backend).map_err(|error| anyhow!(error))?;
    let (device, threads) = (device.autodiff(), rayon::current_num_threads());
    let (cells, as_json) = (options.cells()?, options.json || options.list);
    if !as_json {
        writeln!(out, "Medians in microseconds, on {} with {threads} threads.", options.backend)?;
        writeln!(
            out,
            "{:36}{:>12}{:>12}{:>12}{:>8}{:>12}",
            "op", "shape", "ours", "Burn", "ratio", "bare pass"
        )?;
    }
    for (op, shape) in cells {
        let mut cell = Cell {
            op: op.name,
            shape: format!("{}x{}", shape[0], shape[1]),
            plain: op.is_plain(),
            threads,
            ..Cell::default()
        };
        if !options.list {
            let timed = options.time(op, shape, &device, &mut cell);
            timed.with_context(|| format!("{} at {}", cell.op, cell.shape))?;
        }
        if as_json {
            writeln!(out, "{}", serde_json::to_string(&cell)?)?;
            continue;
        }
        let figures = [cell.burn_us, cell.burn_us.map(|burn| burn / cell.ours_us), cell.bare_us];
        let [burn, ratio, bare] =
            figures.map(|figure| figure.map_or("-".into(), |figure| format!("{figure:.1}")));
        writeln!(
            out,
            "{:36}{:>12}{:>12.1}{burn:>12}{ratio:>8}{bare:>12}",
            cell.op, cell.shape, cell.ours_us
        )?;
    }
    Ok(())
}
