//! Spreads a pass over rayon's threads.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, RwLock, TryLockError};
use std::time::{Duration, Instant};

/// The elements in one task. Tasks do not depend on the thread count, so neither do sums.
pub const TASK_SIZE: usize = 8 * 1024;

/// The least work that pays for waking a thread.
const WORK_PER_THREAD: Duration = Duration::from_micros(8);

/// `work(0)`, `work(1)`, … `work(tasks − 1)`.
pub fn run<T: Send>(tasks: usize, work: &(dyn Fn(usize) -> T + Sync)) -> Vec<T> {
    if tasks <= 2 {
        return (0..tasks).map(work).collect();
    }
    let most = rayon::current_num_threads();
    if tasks >= 8 * most {
        return shared_out(tasks, most, work);
    }
    // Formulas differ a hundredfold in cost, so the first task shows what the rest are worth.
    let (start, mut results) = (Instant::now(), Vec::with_capacity(tasks));
    results.push(work(0));
    let useful = start.elapsed().div_duration_f32(WORK_PER_THREAD) * (tasks - 1) as f32;
    let threads = (useful as usize).clamp(1, most.min(tasks - 1));
    results.extend(shared_out(tasks - 1, threads, &|task| work(task + 1)));
    results
}

fn shared_out<T: Send>(tasks: usize, threads: usize, work: &(dyn Fn(usize) -> T + Sync)) -> Vec<T> {
    if threads == 1 {
        return (0..tasks).map(work).collect();
    }
    // Each thread starts on a share of its own, which keeps its memory in one run and, from one
    // pass to the next, in its cache. Then it helps with the others'.
    let share = tasks.div_ceil(threads);
    let next: Vec<_> = (0..threads).map(|t| Counter(AtomicUsize::new(t * share))).collect();
    let shares = Mutex::new(Vec::with_capacity(threads));
    with_helpers(threads, &|thread| {
        let done = catch_unwind(AssertUnwindSafe(|| {
            let mut done = Vec::with_capacity(share);
            for owner in (thread..threads).chain(0..thread) {
                let end = tasks.min((owner + 1) * share);
                let claims =
                    std::iter::repeat_with(|| next[owner].0.fetch_add(1, Ordering::Relaxed));
                done.extend((claims.take_while(|&task| task < end)).map(|task| (task, work(task))));
            }
            done
        }));
        shares.lock().expect("panics are caught").push(done);
    });
    let shares = shares.into_inner().expect("panics are caught").into_iter();
    let mut results: Vec<_> =
        shares.flat_map(|done| done.unwrap_or_else(|panic| resume_unwind(panic))).collect();
    results.sort_unstable_by_key(|(task, _)| *task);
    results.into_iter().map(|(_, result)| result).collect()
}

/// On a cache line of its own.
#[repr(align(128))]
struct Counter(AtomicUsize);

type Worker<'a> = &'a (dyn Fn(usize) + Sync);

/// Calls `worker(0)` here, and the other numbers on those threads that wake up before it is done.
///
/// A scope would wait for all of them to wake, and then sleep until it is woken itself. That takes
/// longer than a pass over a megabyte.
fn with_helpers(threads: usize, worker: Worker) {
    struct Invitation(Arc<RwLock<Option<Worker<'static>>>>);

    impl Drop for Invitation {
        fn drop(&mut self) {
            let mut open = loop {
                match self.0.try_write() {
                    Ok(open) => break open,
                    Err(TryLockError::Poisoned(open)) => break open.into_inner(),
                    Err(TryLockError::WouldBlock) => std::thread::yield_now(),
                }
            };
            *open = None;
        }
    }

    thread_local! {
        /// Held by each of this thread's invitations that rayon has not got to.
        static UNANSWERED: Arc<()> = Arc::default();
    }

    // SAFETY: helpers use `worker` only under the read lock, and `Invitation` takes it away under
    // the write lock before this function returns or unwinds.
    let lasting = unsafe { std::mem::transmute::<Worker, Worker<'static>>(worker) };
    let invitation = Invitation(Arc::new(RwLock::new(Some(lasting))));
    for thread in 1..threads {
        let (open, ticket) = (Arc::clone(&invitation.0), UNANSWERED.with(Arc::clone));
        // In a pool that is busy with other work they would pile up.
        if Arc::strong_count(&ticket) > 4 * threads {
            break;
        }
        rayon::spawn(move || {
            drop(ticket);
            if let Ok(Some(worker)) = open.try_read().as_deref() {
                worker(thread);
            }
        });
    }
    worker(0);
}
