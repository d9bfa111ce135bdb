//! Rayon threads that stay with their caller from one pass to the next.
//!
//! Each job that rayon starts wakes further threads, and a scope waits for all of them. That takes
//! longer than a pass over a megabyte. So a helper waits a little for the next pass, and meanwhile
//! does the pool's other work.

use std::cell::Cell;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, PoisonError, RwLock, TryLockError};
use std::time::{Duration, Instant};

/// How long a helper waits without looking at other work, and how long in all.
const UNDIVIDED_WAIT: Duration = Duration::from_micros(10);
const LONGEST_WAIT: Duration = Duration::from_micros(100);
/// Rayon may have started the helper on top of another job, which has to go on some time.
const LONGEST_STAY: Duration = Duration::from_millis(2);

type Worker<'a> = &'a (dyn Fn(usize) + Sync);

thread_local! {
    static CREW: Cell<Option<Arc<Crew>>> = const { Cell::new(None) };
    static IS_HELPING: Cell<bool> = const { Cell::new(false) };
}

struct Crew {
    /// The open pass, and the threads that it has work for.
    pass: RwLock<Option<(Worker<'static>, usize)>>,
    passes: AtomicUsize,
    /// For each thread number, whether a helper has it or is on its way.
    seats: Box<[AtomicBool]>,
}

/// Calls `worker(0)` here, and the other numbers below `threads` on those threads that come before
/// it is done. `worker` must not panic.
pub fn with_helpers(threads: usize, worker: Worker) {
    struct Open<'a>(&'a Crew);

    impl Drop for Open<'_> {
        fn drop(&mut self) {
            self.0.announce(None);
        }
    }

    let crew = CREW.take().unwrap_or_else(|| {
        let seats = (0..rayon::current_num_threads()).map(|_| AtomicBool::new(false)).collect();
        Arc::new(Crew { pass: RwLock::new(None), passes: AtomicUsize::new(0), seats })
    });
    // SAFETY: helpers use `worker` only under the read lock, and `Open` takes it away under the
    // write lock before this function returns or unwinds.
    let lasting = unsafe { std::mem::transmute::<Worker, Worker<'static>>(worker) };
    let open = Open(&crew);
    crew.announce(Some((lasting, threads)));
    crew.passes.fetch_add(1, Ordering::Release);
    crew.invite(1, threads);
    worker(0);
    drop(open);
    CREW.set(Some(crew));
}

impl Crew {
    /// Waits for the helpers that are at work, without going to sleep: they are nearly done.
    fn announce(&self, pass: Option<(Worker<'static>, usize)>) {
        let mut open = None;
        let mut is_locked = || {
            open = match self.pass.try_write() {
                Err(TryLockError::WouldBlock) => None,
                Err(TryLockError::Poisoned(open)) => Some(PoisonError::into_inner(open)),
                Ok(open) => Some(open),
            };
            open.is_some()
        };
        while !comes_soon(&mut is_locked) {
            std::thread::yield_now();
        }
        *open.expect("it is locked") = pass;
    }

    fn invite(self: &Arc<Self>, thread: usize, threads: usize) {
        let Some(seat) = self.seats.get(thread).filter(|_| thread < threads) else { return };
        if seat.load(Ordering::Relaxed) || seat.swap(true, Ordering::Relaxed) {
            return;
        }
        let crew = Arc::clone(self);
        rayon::spawn(move || {
            if !IS_HELPING.replace(true) {
                crew.help(thread);
                IS_HELPING.set(false);
            }
            crew.seats[thread].store(false, Ordering::Relaxed);
        });
    }

    fn help(self: &Arc<Self>, thread: usize) {
        let arrival = Instant::now();
        let mut seen = self.passes.load(Ordering::Acquire);
        if !self.join_pass(thread) {
            return;
        }
        while arrival.elapsed() < LONGEST_STAY && self.has_next_pass(seen) {
            seen = self.passes.load(Ordering::Acquire);
            self.join_pass(thread);
        }
    }

    /// Whether there was one.
    fn join_pass(self: &Arc<Self>, thread: usize) -> bool {
        let pass = self.pass.try_read();
        let Ok(&Some((worker, threads))) = pass.as_deref() else { return false };
        // Waking a thread takes microseconds, so the helpers share that out.
        self.invite(2 * thread, threads);
        self.invite(2 * thread + 1, threads);
        if thread < threads {
            worker(thread);
        }
        true
    }

    fn has_next_pass(&self, seen: usize) -> bool {
        let start = Instant::now();
        while !comes_soon(|| self.passes.load(Ordering::Acquire) != seen) {
            let waited = start.elapsed();
            if waited > LONGEST_WAIT {
                return false;
            }
            if waited > UNDIVIDED_WAIT && rayon::yield_now() != Some(rayon::Yield::Executed) {
                std::thread::yield_now();
            }
        }
        true
    }
}

/// Whether `condition` holds within a microsecond or two.
fn comes_soon(mut condition: impl FnMut() -> bool) -> bool {
    (0..64).any(|attempt| {
        if attempt > 0 {
            std::hint::spin_loop();
        }
        condition()
    })
}
