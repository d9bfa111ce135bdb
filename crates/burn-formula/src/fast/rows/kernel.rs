//! A row formula's value and slopes, for one group of rows.
//!
//! Every view but the raw one starts from `score − pivot`, with one pivot for the row. A score's
//! slope is then its own term's, less its share in the pivot times the sum of all the terms'.

// Array helpers such as `map` are not always inlined, and would lose the vector instructions.
#![allow(clippy::needless_range_loop)]

use pulp::{Simd, WithSimd};

use super::group::{Group, ROOMS, Step};
use crate::fast::simd::{Dual, Lanes};
use crate::{Cell, Row, RowFormula, View};

pub struct RowKernel<'a, 'b, F, const K: usize> {
    pub formula: &'a F,
    pub group: &'a mut Group<'b>,
}

/// What a view takes from the whole row.
#[derive(Clone, Copy)]
struct Pivot<S: Simd> {
    view: View,
    label: Lanes<S>,
    /// The score that the others are measured from.
    top: Lanes<S>,
    /// Scores have shares in the pivot, which add up to 1 more than this.
    rest: Lanes<S>,
    /// `ln(1 + rest)`.
    log_total: Lanes<S>,
}

impl<S: Simd> Pivot<S> {
    /// For a softmax, leaves each score's share in the place of its slope.
    #[inline(always)]
    fn find(simd: S, view: View, group: &mut Group) -> Self {
        let zero = Lanes::splat(simd, 0.0);
        let (one, masked) = (zero.constant(1.0), zero.constant(f32::NEG_INFINITY));
        let label = Lanes::first_of(simd, &group.heads.label);
        let mut pivot = Self {
            view,
            label,
            top: Lanes::first_of(simd, &group.heads.score),
            rest: zero,
            log_total: zero,
        };
        if matches!(view, View::Scores | View::OverLabel) {
            return pivot;
        }

        let mut top = masked;
        group.each(
            simd,
            #[inline(always)]
            |group, step| top = top.raised_to(pivot.candidate(group, step)),
        );
        let top = group.max(top);
        pivot.top = match view {
            View::OverBestRival => top,
            _ => top.cleared(top.equals(masked)),
        };

        // The top score's share is exactly 1. Counting it apart keeps the digits of a tiny rest.
        let (mut ties, mut others) = (zero, zero);
        group.each(
            simd,
            #[inline(always)]
            |group, step| {
                let score = pivot.candidate(group, step);
                let is_top = score.equals(pivot.top);
                let share = match view {
                    View::OverBestRival => score.cleared(score.equals(score)),
                    _ => (score - pivot.top).exp(),
                };
                ties = ties + one.cleared(!is_top);
                others = others + share.cleared(is_top);
                group.keep(0, step, share.unless(is_top, one));
            },
        );
        let others = group.sum(others);
        pivot.rest = (group.sum(ties) - one).raised_to(zero) + others;
        pivot.log_total = match view {
            // This is 0, or NaN if a rival is.
            View::OverBestRival => others,
            _ => pivot.rest.ln_1p(),
        };
        pivot
    }

    #[inline(always)]
    fn candidate(&self, group: &Group, step: Step<S>) -> Lanes<S> {
        let score = group.score(step);
        match self.view {
            View::OverBestRival => {
                score.unless(step.column.equals(self.label), score.constant(f32::NEG_INFINITY))
            }
            _ => score,
        }
    }

    /// `score − top`, where two equal infinities differ by 0.
    #[inline(always)]
    fn shifted(&self, score: Lanes<S>) -> Lanes<S> {
        (score - self.top).cleared(score.equals(self.top))
    }

    #[inline(always)]
    fn seen(&self, score: Lanes<S>) -> Lanes<S> {
        match self.view {
            View::Scores => score,
            View::OverLabel => self.shifted(score),
            _ => self.shifted(score) - self.log_total,
        }
    }

    /// One less the label's part in the pivot.
    #[inline(always)]
    fn not_label(&self, label_score: Lanes<S>) -> Lanes<S> {
        let one = label_score.constant(1.0);
        match self.view {
            View::LogProbabilities => {
                let others = self.rest + (one - self.shifted(label_score).exp());
                others / (self.rest + one)
            }
            View::OverLabel => one.constant(0.0),
            _ => one,
        }
    }
}

impl<F: RowFormula<K>, const K: usize> RowKernel<'_, '_, F, K> {
    const CUMULATIVE: bool = matches!(F::VIEW, View::CumulativeProbabilities);

    /// Terms of raw scores tend to cost an exponential, and no shares take up the room.
    pub const KEEPS_SLOPES: bool = matches!(F::VIEW, View::Scores) && K <= ROOMS;

    /// One vector's terms, with their slopes by `seen`.
    #[inline(always)]
    fn terms<S: Simd>(
        formula: &F,
        group: &Group,
        step: Step<S>,
        seen: Lanes<S>,
        row_target: Lanes<S>,
    ) -> [Dual<S>; K] {
        formula.terms(Cell {
            score: Dual::input(seen, true),
            target: Dual::fixed(match F::TARGET_PER_CELL {
                true => group.target(step),
                false => row_target,
            }),
            column: Dual::fixed(step.column),
            setting: Dual::fixed(group.setting(step)),
        })
    }
}

impl<F: RowFormula<K>, const K: usize> WithSimd for RowKernel<'_, '_, F, K> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let (formula, mut group) = (*self.formula, self.group.local());
        let zero = Lanes::splat(simd, 0.0);
        let one = zero.constant(1.0);
        let target = Lanes::first_of(simd, &group.heads.target);
        let label_score = Lanes::first_of(simd, &group.heads.score);
        let weight = Lanes::first_of(simd, &group.heads.weight);
        let (absent, weight) = (weight.equals(zero), weight * zero.constant(group.heads.scale));
        let pivot = Pivot::find(simd, F::VIEW, &mut group);

        // Each sum, and how much of its slope flows into the pivot.
        let (mut sums, mut into_pivot, mut running) = ([zero; K], [zero; K], zero);
        group.each(
            simd,
            #[inline(always)]
            |group, step| {
                let (mut seen, mut part) = (pivot.seen(group.score(step)), one);
                if Self::CUMULATIVE {
                    running = running + seen.exp();
                    (seen, part) = (running, running - one);
                }
                let terms = Self::terms(&formula, group, step, seen, target);
                for k in 0..K {
                    sums[k] = sums[k] + step.padded(terms[k].value, 0.0);
                    into_pivot[k] = into_pivot[k] + step.padded(terms[k].slope() * part, 0.0);
                    if Self::KEEPS_SLOPES {
                        group.keep(k, step, terms[k].slope());
                    }
                }
            },
        );

        // The row's value, and its slope by the label's score and by each sum.
        let seen_label = match Self::CUMULATIVE {
            true => zero,
            false => pivot.seen(label_score),
        };
        let mut row = Row {
            sums: [Dual::fixed(zero); K],
            target: Dual::fixed(target),
            score: Dual::fixed(seen_label),
            setting: Dual::fixed(Lanes::first_of(simd, &group.heads.setting)),
        };
        for k in 0..K {
            row.sums[k] = Dual::fixed(group.sum(sums[k]));
        }
        let score = Dual::input(seen_label, !Self::CUMULATIVE);
        let result = formula.value(Row { score, ..row });
        let by_label = result.slope() * weight;
        let (mut by_sum, mut by_terms) = ([zero; K], zero);
        for k in 0..K {
            let mut row = row;
            row.sums[k] = Dual::input(row.sums[k].value, true);
            by_sum[k] = formula.value(row).slope() * weight;
            by_terms = by_sum[k].mul_add(group.sum(into_pivot[k]), by_terms);
        }

        if group.needs_slopes() {
            let per_share = one / (pivot.rest + one);
            let into_shares = -(by_terms + by_label) * per_share;
            let (mut running, mut passed) = (zero, zero);
            group.each(
                simd,
                #[inline(always)]
                |group, step| {
                    let mut seen = pivot.seen(group.score(step));
                    if Self::CUMULATIVE {
                        running = running + seen.exp();
                        seen = running;
                    }
                    let terms = Self::terms(&formula, group, step, seen, target);
                    let mut own = zero;
                    for k in 0..K {
                        let slope = match Self::KEEPS_SLOPES {
                            // SAFETY: the first pass has kept them.
                            true => unsafe { group.kept(k, step) },
                            false => terms[k].slope(),
                        };
                        own = by_sum[k].mul_add(slope, own);
                    }
                    let slope = match F::VIEW {
                        View::Scores | View::OverLabel => own,
                        // SAFETY: `Pivot::find` has kept the shares, here and in the next arm.
                        View::LogProbabilities | View::OverBestRival => unsafe {
                            group.kept(0, step).mul_add(into_shares, own)
                        },
                        View::CumulativeProbabilities => unsafe {
                            group.kept(0, step) * (into_shares - passed * per_share)
                        },
                    };
                    passed = passed + own;
                    group.keep(0, step, slope);
                },
            );
        }

        // With no terms, the label's slope is one product, and keeps its digits when it is tiny.
        let label_slopes = match F::VIEW {
            _ if K == 0 => by_label * pivot.not_label(label_score),
            View::OverLabel => -by_terms,
            _ => by_label,
        };
        (result.value * weight).cleared(absent).put_first_in(&mut group.results.values);
        label_slopes.put_first_in(&mut group.results.label_slopes);
        group.results.label_slopes_are_whole = K == 0;
    }
}
