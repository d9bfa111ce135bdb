//! Narrow rows, which are turned on their side so that each has a lane.

use std::mem::MaybeUninit;
use std::ops::Range;

use pulp::{Simd, WithSimd};

use super::Pass;
use super::group::{Cells, Group, Heads, Results};
use crate::fast::simd::{Lanes, MAX_LANES, vectorized};

type Slopes<'a> = &'a mut [MaybeUninit<f32>];

impl Pass<'_> {
    pub fn narrow_rows(&self, rows: Range<usize>, slopes: Option<Slopes>) -> Vec<f32> {
        struct Task<'a>(&'a Pass<'a>, Range<usize>, Slopes<'a>);

        impl WithSimd for Task<'_> {
            type Output = Vec<f32>;

            #[inline(always)]
            fn with_simd<S: Simd>(self, _: S) -> Vec<f32> {
                let Self(pass, rows, slopes) = self;
                match Lanes::<S>::COUNT {
                    2 => pass.in_groups::<2>(rows, slopes),
                    8 => pass.in_groups::<8>(rows, slopes),
                    16 => pass.in_groups::<16>(rows, slopes),
                    MAX_LANES => pass.in_groups::<MAX_LANES>(rows, slopes),
                    lanes => unreachable!("no instruction set has {lanes} lanes"),
                }
            }
        }
        vectorized(Task(self, rows, slopes.unwrap_or_default()))
    }

    #[inline(always)]
    fn in_groups<const LANES: usize>(&self, rows: Range<usize>, slopes: Slopes) -> Vec<f32> {
        let mut work = Turned::new(self, LANES, !slopes.is_empty());
        let mut values = Vec::with_capacity(rows.len());
        let mut slope_groups = slopes.chunks_mut(LANES * self.width);
        for first in rows.clone().step_by(LANES) {
            let slopes = slope_groups.next().unwrap_or_default();
            // A constant count of rows lets the compiler unroll the loops over them.
            match rows.end - first {
                used if used < LANES => work.run::<LANES>(first, used, slopes, &mut values),
                _ => work.run::<LANES>(first, LANES, slopes, &mut values),
            }
        }
        values
    }
}

/// Room for one group, with a vector for each column.
struct Turned<'a> {
    pass: &'a Pass<'a>,
    heads: Heads,
    results: Results,
    scores: Vec<f32>,
    targets: Vec<f32>,
    settings: Vec<f32>,
    slopes: Vec<MaybeUninit<f32>>,
    spare: Vec<MaybeUninit<f32>>,
}

impl<'a> Turned<'a> {
    fn new(pass: &'a Pass, lanes: usize, with_slopes: bool) -> Self {
        let size = |needed: bool| usize::from(needed) * lanes * pass.width;
        let spread = |&setting| std::iter::repeat_n(setting, lanes);
        Self {
            pass,
            heads: Heads { scale: pass.scale, ..Heads::default() },
            results: Results::default(),
            scores: vec![0.0; size(true)],
            targets: vec![0.0; size(pass.target_per_cell)],
            settings: pass.settings.iter().flat_map(spread).collect(),
            slopes: vec![MaybeUninit::new(0.0); size(with_slopes)],
            spare: vec![MaybeUninit::new(0.0); size(pass.needs_spare)],
        }
    }

    /// Works through the `used` rows from `first` on.
    #[inline(always)]
    fn run<const LANES: usize>(
        &mut self,
        first: usize,
        used: usize,
        slopes: Slopes,
        values: &mut Vec<f32>,
    ) {
        let (pass, width, heads) = (self.pass, self.pass.width, &mut self.heads);
        pass.fill_heads(first, used, heads);
        let cells = first * width..(first + used) * width;
        turn::<LANES>(&pass.scores[cells.clone()], used, &mut self.scores);
        if pass.target_per_cell {
            turn::<LANES>(&pass.targets[cells], used, &mut self.targets);
        }
        let rooms = [&mut self.slopes[..], &mut self.spare];
        let cells = Cells::new(&self.scores, &self.targets, &self.settings, rooms);
        let results = &mut self.results;
        (pass.kernel)(&mut Group::row_per_lane(cells, heads, results));
        values.extend_from_slice(&results.values[..used]);
        if slopes.is_empty() {
            return;
        }

        turn_back::<LANES>(&self.slopes, used, slopes);
        let any_missing = || results.label_slopes[..LANES] != [0.0; LANES];
        if !pass.target_per_cell && (results.label_slopes_are_whole || any_missing()) {
            for lane in 0..used {
                let slope = &mut slopes[lane * width + heads.label_of(lane)];
                // SAFETY: the rows' slopes have just been written.
                results.mend_label_slope(lane, unsafe { slope.assume_init_mut() });
            }
        }
        for lane in (0..used).filter(|&lane| pass.weights.is_some() && heads.weight[lane] == 0.0) {
            slopes[lane * width..][..width].fill(MaybeUninit::new(0.0));
        }
    }
}

/// Puts each of `used` rows in one lane of successive vectors.
#[inline(always)]
fn turn<const LANES: usize>(rows: &[f32], used: usize, vectors: &mut [f32]) {
    if used == LANES && vectors.len() == LANES {
        return vectors.copy_from_slice(rows);
    }
    let (vectors, _) = vectors.as_chunks_mut::<LANES>();
    let width = vectors.len();
    assert!(rows.len() == used * width);
    for (column, vector) in vectors.iter_mut().enumerate() {
        for (lane, value) in vector[..used].iter_mut().enumerate() {
            // SAFETY: checked above.
            *value = unsafe { *rows.get_unchecked(lane * width + column) };
        }
    }
}

/// The reverse of [`turn`].
#[inline(always)]
fn turn_back<const LANES: usize>(vectors: &[MaybeUninit<f32>], used: usize, rows: Slopes) {
    if used == LANES && vectors.len() == LANES {
        return rows.copy_from_slice(vectors);
    }
    let (vectors, _) = vectors.as_chunks::<LANES>();
    let width = vectors.len();
    assert!(rows.len() == used * width);
    for (column, vector) in vectors.iter().enumerate() {
        for (lane, &value) in vector[..used].iter().enumerate() {
            // SAFETY: checked above.
            unsafe { *rows.get_unchecked_mut(lane * width + column) = value };
        }
    }
}
