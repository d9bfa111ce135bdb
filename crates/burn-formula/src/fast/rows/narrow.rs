//! Narrow rows, which are turned on their side so that each has a lane.

use std::mem::MaybeUninit;
use std::ops::Range;

use pulp::{Simd, WithSimd};

use super::Pass;
use super::group::{Cells, Group, Heads};
use crate::fast::simd::{MAX_LANES, vectorized};

type Slopes<'a> = &'a mut [MaybeUninit<f32>];

impl Pass<'_> {
    pub fn narrow_rows(&self, rows: Range<usize>, slopes: Option<Slopes>) -> Vec<f32> {
        struct Task<'a>(&'a Pass<'a>, Range<usize>, Slopes<'a>);

        impl WithSimd for Task<'_> {
            type Output = Vec<f32>;

            #[inline(always)]
            fn with_simd<S: Simd>(self, _: S) -> Vec<f32> {
                let Self(pass, rows, slopes) = self;
                match S::F32_LANES {
                    1 => pass.in_groups::<1>(rows, slopes),
                    4 => pass.in_groups::<4>(rows, slopes),
                    8 => pass.in_groups::<8>(rows, slopes),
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
        let whole = rows.start..rows.end - rows.len() % LANES;
        let (slopes, last_slopes) = slopes.split_at_mut(slopes.len().min(whole.len() * self.width));
        work.run::<LANES, LANES>(whole.clone(), slopes, &mut values);
        work.run::<1, LANES>(whole.end..rows.end, last_slopes, &mut values);
        values
    }
}

/// Room for one group, with a vector for each column.
struct Turned<'a> {
    pass: &'a Pass<'a>,
    scores: Vec<f32>,
    targets: Vec<f32>,
    settings: Vec<f32>,
    slopes: Vec<MaybeUninit<f32>>,
}

impl<'a> Turned<'a> {
    fn new(pass: &'a Pass, lanes: usize, with_slopes: bool) -> Self {
        let size = |needed: bool| usize::from(needed) * lanes * pass.width;
        let spread = |&setting| std::iter::repeat_n(setting, lanes);
        Self {
            pass,
            scores: vec![0.0; size(true)],
            targets: vec![0.0; size(pass.target_per_cell)],
            settings: pass.settings.iter().flat_map(spread).collect(),
            slopes: vec![MaybeUninit::new(0.0); size(with_slopes)],
        }
    }

    /// Takes `rows` `USED` at a time.
    #[inline(always)]
    fn run<const USED: usize, const LANES: usize>(
        &mut self,
        rows: Range<usize>,
        slopes: Slopes,
        values: &mut Vec<f32>,
    ) {
        let (pass, width) = (self.pass, self.pass.width);
        let mut heads = Heads { scale: pass.scale, ..Heads::default() };
        let mut slope_groups = slopes.chunks_exact_mut(USED * width);
        for first in rows.step_by(USED) {
            pass.fill_heads::<USED>(first, &mut heads);
            let cells = first * width..(first + USED) * width;
            turn::<USED, LANES>(&pass.scores[cells.clone()], &mut self.scores);
            if pass.target_per_cell {
                turn::<USED, LANES>(&pass.targets[cells], &mut self.targets);
            }
            let cells = Cells::new(&self.scores, &self.targets, &self.settings, &mut self.slopes);
            let results = (pass.kernel)(Group::row_per_lane(cells, &heads));
            values.extend_from_slice(&results.values[..USED]);

            let Some(slopes) = slope_groups.next() else { continue };
            turn_back::<USED, LANES>(&self.slopes, slopes);
            for lane in 0..USED {
                let slope = &mut slopes[lane * width + heads.label_of(lane)];
                // SAFETY: the rows' slopes have just been written.
                results.mend_label_slope(lane, unsafe { slope.assume_init_mut() });
                if heads.weight[lane] == 0.0 {
                    slopes[lane * width..][..width].fill(MaybeUninit::new(0.0));
                }
            }
        }
    }
}

/// Puts each of `USED` rows in one lane of successive vectors.
#[inline(always)]
fn turn<const USED: usize, const LANES: usize>(rows: &[f32], vectors: &mut [f32]) {
    let (vectors, _) = vectors.as_chunks_mut::<LANES>();
    let width = vectors.len();
    assert!(rows.len() == USED * width);
    for (column, vector) in vectors.iter_mut().enumerate() {
        // The vector is written at once, or reading it would have to wait for each lane.
        let mut whole = [0.0; LANES];
        for (lane, value) in whole[..USED].iter_mut().enumerate() {
            // SAFETY: checked above.
            *value = unsafe { *rows.get_unchecked(lane * width + column) };
        }
        *vector = whole;
    }
}

/// The reverse of [`turn`].
#[inline(always)]
fn turn_back<const USED: usize, const LANES: usize>(vectors: &[MaybeUninit<f32>], rows: Slopes) {
    let (vectors, _) = vectors.as_chunks::<LANES>();
    let width = vectors.len();
    assert!(rows.len() == USED * width);
    for (column, vector) in vectors.iter().enumerate() {
        for (lane, &value) in vector[..USED].iter().enumerate() {
            // SAFETY: checked above.
            unsafe { *rows.get_unchecked_mut(lane * width + column) = value };
        }
    }
}
