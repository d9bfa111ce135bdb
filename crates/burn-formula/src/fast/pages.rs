//! Large buffers on Linux, where faulting in a new one takes longer than filling it.
//!
//! They get huge pages, and the last few that were freed are kept for the next step. The kernel is
//! told that it may take those back whenever it needs the memory.

use std::mem::MaybeUninit;
use std::sync::{Mutex, PoisonError};

use burn_std::{AccessError, AccessPolicy, AllocationController, AllocationProperty, Bytes};

const HUGE_PAGE: usize = 2 << 20;
/// Below this, `malloc` itself reuses memory.
const LEAST_BYTES: usize = 8 << 20;
const MOST_SPARES: usize = 4;

static SPARES: Mutex<Vec<Memory>> = Mutex::new(Vec::new());

/// Whole huge pages, from the first boundary in the vector on.
#[derive(Default)]
struct Memory {
    room: Vec<MaybeUninit<u8>>,
    bytes: usize,
}

impl Memory {
    fn new(bytes: usize) -> Self {
        let bytes = bytes.next_multiple_of(HUGE_PAGE);
        let mut memory = Self { room: Box::new_uninit_slice(bytes + HUGE_PAGE).into(), bytes };
        memory.advise(libc::MADV_HUGEPAGE);
        memory
    }

    fn pages(&self) -> std::ops::Range<usize> {
        let start = self.room.as_ptr().addr();
        let skipped = start.next_multiple_of(HUGE_PAGE) - start;
        skipped..skipped + self.bytes
    }

    fn advise(&mut self, advice: libc::c_int) {
        let pages = self.pages();
        // SAFETY: the pages are this buffer's own, and hold nothing that will be read.
        unsafe { libc::madvise(self.room[pages].as_mut_ptr().cast(), self.bytes, advice) };
    }
}

pub struct Pages {
    memory: Memory,
    used: usize,
}

impl Pages {
    /// `None` for a buffer that is not large.
    pub fn new(used: usize) -> Option<Self> {
        if used < LEAST_BYTES {
            return None;
        }
        let mut spares = SPARES.lock().unwrap_or_else(PoisonError::into_inner);
        let fits = |spare: &Memory| (used..used + used / 2).contains(&spare.bytes);
        let memory = match spares.iter().rposition(fits) {
            Some(at) => spares.remove(at),
            None => {
                // Sizes that creep upward must not leave a trail of spares.
                spares.retain(|spare| !(used / 2..used).contains(&spare.bytes));
                Memory::new(used)
            }
        };
        Some(Self { memory, used })
    }

    pub fn start(&mut self) -> *mut f32 {
        let pages = self.memory.pages();
        self.memory.room[pages].as_mut_ptr().cast()
    }

    /// # Safety
    ///
    /// Every byte must have been written.
    pub unsafe fn into_bytes(self) -> Bytes {
        let used = self.used;
        unsafe { Bytes::from_controller(Box::new(self), used) }
    }
}

impl Drop for Pages {
    fn drop(&mut self) {
        self.memory.advise(libc::MADV_FREE);
        let mut spares = SPARES.lock().unwrap_or_else(PoisonError::into_inner);
        if spares.len() == MOST_SPARES {
            spares.remove(0);
        }
        spares.push(std::mem::take(&mut self.memory));
    }
}

impl AllocationController for Pages {
    fn alloc_align(&self) -> usize {
        align_of::<u128>()
    }

    fn property(&self) -> AllocationProperty {
        AllocationProperty::Native
    }

    unsafe fn memory_mut(
        &mut self,
        _: AccessPolicy,
    ) -> Result<&mut [MaybeUninit<u8>], AccessError> {
        let pages = self.memory.pages();
        Ok(&mut self.memory.room[pages][..self.used])
    }

    fn memory(&self, _: AccessPolicy) -> Result<&[MaybeUninit<u8>], AccessError> {
        Ok(&self.memory.room[self.memory.pages()][..self.used])
    }
}
