//! A sparse table's values: changed in place, yet a clone keeps what it had.
//!
//! `Learner` holds a clone of the model through every step, so copying on write would copy the
//! whole table each time. A step instead takes the memory away from the old version, and leaves it
//! the few rows that it overwrites. Only an old version that is read, or that outlives the next
//! step, is rebuilt as a copy.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};

use burn::Tensor;
use burn::tensor::TensorData;

use super::clock::{Arrears, CaughtUp, Clock};
use crate::{map, read_rows, write_rows};

#[derive(Clone)]
pub struct Store {
    /// Each row as it was at its stamp.
    pub values: Tensor<2>,
    /// `[rows, 1]`: how fast penalties act on each row, if not all at 1.
    pub rates: Option<Tensor<2>>,
    pub clock: Clock,
    /// The clock when each row was last written. Empty until the clock first moves.
    stamps: Vec<Clock>,
}

/// Some rows of a [`Store`], and its clock.
pub struct Patch {
    pub rows: Vec<u32>,
    pub values: Tensor<2>,
    pub rates: Option<Tensor<2>>,
    pub clock: Clock,
    pub stamps: Vec<Clock>,
}

impl Store {
    pub fn new(values: Tensor<2>, rates: Option<Tensor<2>>) -> Self {
        Self { values, rates, clock: Clock::default(), stamps: Vec::new() }
    }

    pub fn read(&self, rows: Vec<u32>) -> Patch {
        let stamp = |&row: &u32| self.stamps.get(row as usize).copied().unwrap_or_default();
        Patch {
            values: read_rows(self.values.clone(), &rows),
            rates: self.rates.clone().map(|rates| read_rows(rates, &rows)),
            clock: self.clock,
            stamps: rows.iter().map(stamp).collect(),
            rows,
        }
    }

    /// The whole table, with its penalties applied.
    pub fn settled(&self) -> Tensor<2> {
        caught_up(self.values.clone(), &self.rates, self.clock, &self.stamps)
            .cast(self.values.dtype())
    }

    fn with(mut self, patch: Patch) -> Self {
        if patch.clock != Clock::default() {
            self.stamps.resize(self.values.dims()[0], Clock::default());
        }
        if !self.stamps.is_empty() {
            for (&row, stamp) in patch.rows.iter().zip(patch.stamps) {
                self.stamps[row as usize] = stamp;
            }
        }
        let rates = self.rates.zip(patch.rates);
        Self {
            values: write_rows(self.values, &patch.rows, patch.values),
            rates: rates.map(|(all, new)| write_rows(all, &patch.rows, new)),
            clock: patch.clock,
            stamps: self.stamps,
        }
    }
}

impl Patch {
    /// The rows, with their penalties applied.
    pub fn settled(&self) -> Tensor<2> {
        caught_up(self.values.clone(), &self.rates, self.clock, &self.stamps)
    }

    pub fn into_settled(self) -> Tensor<2> {
        caught_up(self.values, &self.rates, self.clock, &self.stamps)
    }
}

fn caught_up(
    values: Tensor<2>,
    rates: &Option<Tensor<2>>,
    now: Clock,
    stamps: &[Clock],
) -> Tensor<2> {
    if stamps.iter().all(|&stamp| stamp == now) {
        return values;
    }
    let (device, dtype) = (values.device(), crate::working_dtype(values.dtype()));
    let missed: Vec<_> = stamps.iter().map(|&stamp| now.since(stamp)).collect();
    let [log_keep, cut, log_decay] = [0, 1, 2].map(|part| {
        let column: Vec<_> = missed.iter().map(|row| row[part]).collect();
        Tensor::from_data(TensorData::new(column, [stamps.len(), 1]), (&device, dtype))
    });
    let rates = rates.clone().unwrap_or_else(|| Tensor::ones([1, 1], (&device, dtype)));
    let [keep, cut] = map(Arrears, [log_keep, cut, log_decay, rates]);
    let [values] = map(CaughtUp, [values, keep, cut]);
    values
}

/// The table as it is after some number of steps.
#[derive(Clone)]
pub struct Version(Arc<Mutex<State>>);

enum State {
    Whole {
        store: Store,
        before: Weak<Mutex<State>>,
    },
    Superseded {
        next: Version,
        undo: Patch,
    },
    /// Only for the moment of a change.
    Taken,
}

impl Version {
    pub fn new(store: Store) -> Self {
        Self(Arc::new(Mutex::new(State::Whole { store, before: Weak::new() })))
    }

    pub fn read<T>(&self, read: impl FnOnce(&Store) -> T) -> T {
        match &*self.whole() {
            State::Whole { store, .. } => read(store),
            _ => unreachable!("the version has been made whole"),
        }
    }

    /// The version after `change`. `undo` holds the same rows as they are in this one.
    pub fn changed(self, change: Patch, undo: Patch) -> Self {
        let before = match &*self.whole() {
            State::Whole { before, .. } => before.upgrade(),
            _ => None,
        };
        // A clone that is kept for long would otherwise hold on to every step's rows.
        if let Some(before) = before {
            drop(Self(before).whole());
        }
        let mut state = self.whole();
        let State::Whole { store, .. } = std::mem::replace(&mut *state, State::Taken) else {
            unreachable!("the version has been made whole")
        };
        let (store, before) = (store.with(change), Arc::downgrade(&self.0));
        let next = Self(Arc::new(Mutex::new(State::Whole { store, before })));
        *state = State::Superseded { next: next.clone(), undo };
        next
    }

    fn whole(&self) -> MutexGuard<'_, State> {
        let mut state = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        *state = match std::mem::replace(&mut *state, State::Taken) {
            State::Superseded { next, undo } => {
                State::Whole { store: next.read(Store::clone).with(undo), before: Weak::new() }
            }
            whole => whole,
        };
        state
    }
}
