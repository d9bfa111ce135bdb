//! Large buffers on Linux, where faulting in a new one takes longer than filling it.
//!
//! The last few that were freed are kept for the next step. The largest get huge pages, and the
//! kernel is told that it may take those back whenever it needs the memory.

use std::mem::MaybeUninit;
use std::ops::Range;
use std::sync::{Mutex, PoisonError};

use burn_std::{AccessError, AccessPolicy, AllocationController, AllocationProperty, Bytes};

const HUGE_PAGE: usize = 2 << 20;
const PAGE: usize = 4096;
/// `malloc` gives memory back to the kernel once a few buffers of this size have been freed.
const LEAST_BYTES: usize = 32 << 10;
const LEAST_HUGE_BYTES: usize = 8 << 20;
const MOST_SPARES: usize = 32;
const MOST_SPARE_BYTES: usize = 64 << 20;
const MOST_HUGE_SPARES: usize = 4;

/// The oldest first.
static SPARES: Mutex<Vec<Memory>> = Mutex::new(Vec::new());

/// Whole pages, huge or not, from the first boundary in the vector on.
#[derive(Default)]
struct Memory {
    room: Vec<MaybeUninit<u8>>,
    pages: Range<usize>,
}

impl Memory {
    fn new(bytes: usize) -> Self {
        let unit = if bytes < LEAST_HUGE_BYTES { PAGE } else { HUGE_PAGE };
        let bytes = bytes.next_multiple_of(unit);
        let room: Vec<_> = Box::new_uninit_slice(bytes + unit).into();
        let skipped = room.as_ptr().addr().next_multiple_of(unit) - room.as_ptr().addr();
        let mut memory = Self { room, pages: skipped..skipped + bytes };
        memory.advise(libc::MADV_HUGEPAGE);
        memory
    }

    fn is_huge(&self) -> bool {
        self.room.len() == self.pages.len() + HUGE_PAGE
    }

    fn advise(&mut self, advice: libc::c_int) {
        if self.is_huge() {
            let pages = &mut self.room[self.pages.clone()];
            // SAFETY: the pages are this buffer's own, and hold nothing that will be read.
            unsafe { libc::madvise(pages.as_mut_ptr().cast(), pages.len(), advice) };
        }
    }
}

/// Whether `values` would be better off in a buffer of this module.
///
/// A processor holds a load back behind a store to the same place in another page. `malloc` lays
/// equal buffers out a few bytes apart in their pages, which slows a pass over them by over a half.
pub fn are_out_of_step(values: &[f32]) -> bool {
    let is_cached = (LEAST_BYTES..LEAST_HUGE_BYTES).contains(&size_of_val(values));
    is_cached && !values.as_ptr().addr().is_multiple_of(PAGE)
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
        let fits = |spare: &Memory| (used..used + used / 2).contains(&spare.pages.len());
        let memory = match spares.iter().rposition(fits) {
            Some(at) => spares.remove(at),
            None => {
                // Sizes that creep upward must not leave a trail of spares.
                spares.retain(|spare| !(used - used / 4..used).contains(&spare.pages.len()));
                Memory::new(used)
            }
        };
        Some(Self { memory, used })
    }

    pub fn start(&mut self) -> *mut f32 {
        let pages = self.memory.pages.clone();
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
        let is_huge = self.memory.is_huge();
        let is_alike = |spare: &Memory| spare.is_huge() == is_huge;
        let are_full = |spares: &[Memory]| {
            let sizes = spares.iter().filter(|spare| is_alike(spare)).map(|spare| spare.room.len());
            match is_huge {
                true => sizes.count() == MOST_HUGE_SPARES,
                false => {
                    sizes.clone().count() == MOST_SPARES
                        || sizes.sum::<usize>() + self.memory.room.len() > MOST_SPARE_BYTES
                }
            }
        };
        while are_full(&spares) {
            let oldest = spares.iter().position(is_alike).expect("there are some");
            spares.remove(oldest);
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
        let pages = self.memory.pages.clone();
        Ok(&mut self.memory.room[pages][..self.used])
    }

    fn memory(&self, _: AccessPolicy) -> Result<&[MaybeUninit<u8>], AccessError> {
        Ok(&self.memory.room[self.memory.pages.clone()][..self.used])
    }
}
