//! Spreads a pass over rayon's threads.

use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};

/// The elements in one task. Tasks do not depend on the thread count, so neither do sums.
pub const TASK_SIZE: usize = 16 * 1024;

/// Waking a thread costs about as much as this many tasks.
const TASKS_PER_THREAD: usize = 4;

/// `work(0)`, `work(1)`, … `work(tasks − 1)`.
///
/// The caller works too, where a parallel iterator would put it to sleep and wait for two wake-ups.
pub fn run<T: Send>(tasks: usize, work: &(dyn Fn(usize) -> T + Sync)) -> Vec<T> {
    let threads = match tasks / TASKS_PER_THREAD {
        0 | 1 => 1,
        useful => useful.min(rayon::current_num_threads()),
    };
    if threads == 1 {
        return (0..tasks).map(work).collect();
    }
    // Each thread starts on a share of its own, which keeps its memory in one run and, from one
    // pass to the next, in its cache. Then it helps with the others'.
    let share = tasks.div_ceil(threads);
    let next: Vec<_> = (0..threads).map(|t| AtomicUsize::new(t * share)).collect();
    let results = Mutex::new(Vec::with_capacity(tasks));
    let worker = |thread: usize| {
        let mut done = Vec::new();
        for owner in (thread..threads).chain(0..thread) {
            let end = tasks.min((owner + 1) * share);
            let claims = std::iter::repeat_with(|| next[owner].fetch_add(1, Ordering::Relaxed));
            done.extend((claims.take_while(|&task| task < end)).map(|task| (task, work(task))));
        }
        results.lock().expect("no task panicked").append(&mut done);
    };
    rayon::in_place_scope(|scope| {
        for thread in 1..threads {
            let worker = &worker;
            scope.spawn(move |_| worker(thread));
        }
        worker(0);
    });
    let mut results = results.into_inner().expect("no task panicked");
    results.sort_unstable_by_key(|(task, _)| *task);
    results.into_iter().map(|(_, result)| result).collect()
}
