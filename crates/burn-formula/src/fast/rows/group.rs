//! The rows that one call of the kernel works on, as a sequence of vectors.
//!
//! A wide row fills vectors by itself. Narrow rows are turned on their side, so that each has one
//! lane and a vector holds one column. The kernel need not know which it has.

use std::mem::MaybeUninit;

use pulp::Simd;

use crate::fast::simd::{Lanes, MAX_LANES};

/// How many values the kernel can keep for each cell, from one pass over the row to the next.
pub const ROOMS: usize = 2;

/// For each lane, what its row has besides its cells.
#[derive(Default)]
pub struct Heads {
    pub target: [f32; MAX_LANES],
    /// The column that the target names.
    pub label: [f32; MAX_LANES],
    /// The raw score in that column.
    pub score: [f32; MAX_LANES],
    /// The setting of that column.
    pub setting: [f32; MAX_LANES],
    pub weight: [f32; MAX_LANES],
    /// A factor for all the weights.
    pub scale: f32,
}

impl Heads {
    #[inline(always)]
    pub fn label_of(&self, lane: usize) -> usize {
        // SAFETY: it is a column's index.
        unsafe { self.label[lane].to_int_unchecked::<i32>() as usize }
    }

    /// Gives every lane the row of the first.
    #[inline(always)]
    pub fn spread_first(&mut self) {
        let Self { target, label, score, setting, weight, .. } = self;
        for lanes in [target, label, score, setting, weight] {
            *lanes = [lanes[0]; MAX_LANES];
        }
    }
}

/// For each lane, what became of its row.
#[derive(Default)]
pub struct Results {
    pub values: [f32; MAX_LANES],
    /// The slope in the label's column, or the part that is still missing from it.
    pub label_slopes: [f32; MAX_LANES],
    pub label_slopes_are_whole: bool,
}

impl Results {
    #[inline(always)]
    pub fn mend_label_slope(&self, lane: usize, slope: &mut f32) {
        match self.label_slopes_are_whole {
            true => *slope = self.label_slopes[lane],
            false => *slope += self.label_slopes[lane],
        }
    }
}

/// Slices of one length, of which all but the scores may be empty instead.
pub struct Cells<'a> {
    scores: &'a [f32],
    targets: &'a [f32],
    settings: &'a [f32],
    /// The place of the slopes, and more room of that size.
    rooms: [&'a mut [MaybeUninit<f32>]; ROOMS],
}

impl<'a> Cells<'a> {
    #[inline(always)]
    pub fn new(
        scores: &'a [f32],
        targets: &'a [f32],
        settings: &'a [f32],
        rooms: [&'a mut [MaybeUninit<f32>]; ROOMS],
    ) -> Self {
        let lengths = [targets.len(), settings.len(), rooms[0].len(), rooms[1].len()];
        assert!(lengths.iter().all(|&n| n == 0 || n == scores.len()));
        Self { scores, targets, settings, rooms }
    }
}

pub struct Group<'a> {
    cells: Cells<'a>,
    pub heads: &'a Heads,
    pub results: &'a mut Results,
    row_per_lane: bool,
}

/// One vector of a group.
#[derive(Clone, Copy)]
pub struct Step<S: Simd> {
    simd: S,
    at: usize,
    /// The lanes in use, if not all are.
    partial: Option<usize>,
    pub column: Lanes<S>,
}

impl<S: Simd> Step<S> {
    /// `value`, with `padding` in the lanes past the end of the row.
    #[inline(always)]
    pub fn padded(self, value: Lanes<S>, padding: f32) -> Lanes<S> {
        match self.partial {
            None => value,
            Some(used) => {
                let past = value.constant(used as f32).at_most(Lanes::indices(self.simd));
                value.unless(past, value.constant(padding))
            }
        }
    }

    /// `values` is as long as the group's scores.
    #[inline(always)]
    fn read(self, values: &[f32]) -> Lanes<S> {
        match self.partial {
            // SAFETY: a whole step lies within the scores' length.
            None => unsafe { Lanes::read(self.simd, values.as_ptr().add(self.at)) },
            Some(_) => Lanes::read_partly(self.simd, &values[self.at..]),
        }
    }
}

impl<'a> Group<'a> {
    #[inline(always)]
    pub fn one_row(cells: Cells<'a>, heads: &'a Heads, results: &'a mut Results) -> Self {
        Self { cells, heads, results, row_per_lane: false }
    }

    #[inline(always)]
    pub fn row_per_lane(cells: Cells<'a>, heads: &'a Heads, results: &'a mut Results) -> Self {
        Self { cells, heads, results, row_per_lane: true }
    }

    /// A copy that the kernel's stores cannot reach, and that can therefore stay in registers.
    #[inline(always)]
    pub fn local(&mut self) -> Group<'_> {
        let Cells { scores, targets, settings, rooms: [slopes, spare] } = &mut self.cells;
        let cells = Cells { scores, targets, settings, rooms: [slopes, spare] };
        Group { cells, results: self.results, ..*self }
    }

    #[inline(always)]
    pub fn needs_slopes(&self) -> bool {
        !self.cells.rooms[0].is_empty()
    }

    /// Calls `visit` for each vector in turn.
    #[inline(always)]
    pub fn each<S: Simd>(&mut self, simd: S, mut visit: impl FnMut(&mut Self, Step<S>)) {
        let (count, lanes) = (self.cells.scores.len(), Lanes::<S>::COUNT);
        let (column, stride) = match self.row_per_lane {
            true => (Lanes::splat(simd, 0.0), 1.0),
            false => (Lanes::indices(simd), lanes as f32),
        };
        let mut step = Step { simd, at: 0, partial: None, column };
        while step.at + lanes <= count {
            visit(self, step);
            step.at += lanes;
            step.column = step.column + column.constant(stride);
        }
        if step.at < count {
            step.partial = Some(count - step.at);
            visit(self, step);
        }
    }

    /// The sum over each lane's row, from the lanes' running sums.
    #[inline(always)]
    pub fn sum<S: Simd>(&self, sums: Lanes<S>) -> Lanes<S> {
        match self.row_per_lane {
            true => sums,
            false => sums.constant(sums.sum()),
        }
    }

    /// The maximum over each lane's row, from the lanes' running maxima.
    #[inline(always)]
    pub fn max<S: Simd>(&self, maxima: Lanes<S>) -> Lanes<S> {
        match self.row_per_lane {
            true => maxima,
            false => maxima.constant(maxima.max()),
        }
    }

    /// Lanes past the end of the row are masked, as `−∞`.
    #[inline(always)]
    pub fn score<S: Simd>(&self, step: Step<S>) -> Lanes<S> {
        step.padded(step.read(self.cells.scores), f32::NEG_INFINITY)
    }

    #[inline(always)]
    pub fn target<S: Simd>(&self, step: Step<S>) -> Lanes<S> {
        assert!(!self.cells.targets.is_empty());
        step.read(self.cells.targets)
    }

    #[inline(always)]
    pub fn setting<S: Simd>(&self, step: Step<S>) -> Lanes<S> {
        match self.cells.settings {
            [] => Lanes::splat(step.simd, 1.0),
            settings => step.read(settings),
        }
    }

    /// # Safety
    ///
    /// [`Self::keep`] has been called for this room and every step.
    #[inline(always)]
    pub unsafe fn kept<S: Simd>(&self, room: usize, step: Step<S>) -> Lanes<S> {
        assert!(!self.cells.rooms[room].is_empty());
        step.read(unsafe { self.cells.rooms[room].assume_init_ref() })
    }

    /// Writes `value` in the room, if there is one. Room 0 is the place of the slopes.
    #[inline(always)]
    pub fn keep<S: Simd>(&mut self, room: usize, step: Step<S>, value: Lanes<S>) {
        if !self.cells.rooms[room].is_empty() {
            let to = self.cells.rooms[room].as_mut_ptr().cast::<f32>();
            // SAFETY: a step lies within the scores' length.
            unsafe {
                match step.partial {
                    None => value.write(to.add(step.at)),
                    Some(used) => value.write_first(used, to.add(step.at)),
                }
            }
        }
    }
}
