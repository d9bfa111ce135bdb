//! Time and memory.

use std::hint::black_box;
use std::time::Instant;

use rayon::prelude::*;

use crate::contest::Traffic;

/// Runs for `seconds`, and at least five times unless that takes ten times as long.
pub fn median_microseconds(seconds: f64, mut run: impl FnMut()) -> f64 {
    let (start, mut times) = (Instant::now(), Vec::new());
    loop {
        let before = Instant::now();
        run();
        times.push(before.elapsed().as_secs_f64() * 1e6);
        if start.elapsed().as_secs_f64() > seconds * if times.len() < 5 { 10.0 } else { 1.0 } {
            times.sort_by(f64::total_cmp);
            return times[times.len() / 2];
        }
    }
}

/// What `run` gives and, on Linux, the megabytes by which it raises the process's memory.
pub fn with_peak_memory<T>(run: impl FnOnce() -> T) -> (T, Option<f64>) {
    let peak = || {
        let status = std::fs::read_to_string("/proc/self/status").ok()?;
        let line = status.lines().find_map(|line| line.strip_prefix("VmHWM:"))?;
        Some(line.trim_end_matches("kB").trim().parse::<f64>().ok()? * 1024e-6)
    };
    // This sets the peak to the present use.
    let before = std::fs::write("/proc/self/clear_refs", "5").ok().and_then(|()| peak());
    let result = run();
    (result, before.zip(peak()).map(|(before, after)| after - before))
}

/// The time of a loop that moves as much memory, between buffers that exist already: on one thread
/// or on all, whichever is faster.
pub fn bare_pass(Traffic { reads, writes, updates }: Traffic, count: usize, seconds: f64) -> f64 {
    const PART: usize = 1024;
    let inputs = vec![vec![1f32; count]; reads];
    let mut outputs = vec![vec![1f32; count]; writes + updates];
    let mut parts: Vec<Vec<&mut [f32]>> = (0..count.div_ceil(PART)).map(|_| Vec::new()).collect();
    for output in &mut outputs {
        parts.iter_mut().zip(output.chunks_mut(PART)).for_each(|(parts, part)| parts.push(part));
    }
    let pass = |(at, outputs): (usize, &mut Vec<&mut [f32]>)| {
        let [first, last] = [0, reads - 1].map(|input| &inputs[input][at * PART..]);
        for (index, output) in outputs.iter_mut().enumerate() {
            let kept = index >= writes;
            for ((output, first), last) in output.iter_mut().zip(first).zip(last) {
                *output = if kept { *output + first } else { first + last };
            }
        }
        black_box(outputs);
    };
    let alone = median_microseconds(seconds / 2.0, || parts.iter_mut().enumerate().for_each(pass));
    let together = || parts.par_iter_mut().enumerate().with_min_len(16).for_each(pass);
    alone.min(median_microseconds(seconds / 2.0, together))
}
