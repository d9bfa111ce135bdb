//! Spreads the tasks of a pass over threads.

use std::mem::MaybeUninit;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};

use super::crew::with_helpers;

/// The elements in one task. Tasks do not depend on the thread count, so neither do sums.
pub const TASK_SIZE: usize = 8 * 1024;

/// `work(0)`, `work(1)`, … `work(tasks − 1)`.
pub fn run<T: Send>(tasks: usize, work: &(dyn Fn(usize) -> T + Sync)) -> Vec<T> {
    struct Slots<T>(*mut MaybeUninit<T>);

    // SAFETY: each task writes its own slot.
    unsafe impl<T: Send> Sync for Slots<T> {}

    let mut results = Vec::with_capacity(tasks);
    let slots = &Slots(results.spare_capacity_mut().as_mut_ptr());
    // SAFETY: there is a slot for each task, and `each` returns only once all have run.
    unsafe {
        each(tasks, &|task| slots.0.add(task).write(MaybeUninit::new(work(task))));
        results.set_len(tasks);
    }
    results
}

/// The same, for work that has no result.
pub fn each(tasks: usize, work: &(dyn Fn(usize) + Sync)) {
    let threads = if tasks < 4 { 1 } else { rayon::current_num_threads().min(tasks / 2) };
    if threads == 1 {
        return (0..tasks).for_each(work);
    }
    // Each thread starts on a share of its own, which keeps its memory in one run and, from one
    // pass to the next, in its cache. Then it helps with the others'.
    let first_of = |thread: usize| (thread * tasks).div_ceil(threads);
    let next: Vec<_> = (0..threads).map(|t| Counter(AtomicUsize::new(first_of(t)))).collect();
    let failure = Mutex::new(None);
    with_helpers(threads, &|thread| {
        let outcome = catch_unwind(AssertUnwindSafe(|| {
            for owner in (thread..threads).chain(0..thread) {
                let claims =
                    std::iter::repeat_with(|| next[owner].0.fetch_add(1, Ordering::Relaxed));
                let end = first_of(owner + 1);
                claims.take_while(|&task| task < end).for_each(work);
            }
        }));
        if let Err(panic) = outcome {
            *failure.lock().expect("panics are caught") = Some(panic);
        }
    });
    if let Some(panic) = failure.into_inner().expect("panics are caught") {
        resume_unwind(panic);
    }
}

/// On a cache line of its own.
#[repr(align(128))]
struct Counter(AtomicUsize);
