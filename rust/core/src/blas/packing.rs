//! The buffer in which faer's x86 product packs its operands.
//!
//! Each thread allocates one at its first product, of twice the machine's L3 cache, and the
//! process aborts if that fails. Checking for room beforehand turns the abort into an error.

use std::cell::Cell;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU32, Ordering};

use faer::Par;
use faer::linalg::matmul::matmul;

use super::{Accum, Matrix};
use crate::Result;
use crate::simd::require_room;

/// faer multiplies whole matrices without the buffer up to this many multiplications.
const MOST_UNPACKED: usize = 16 * 16 * 16;
/// Room for the buffer's alignment, and for what other threads allocate meanwhile.
const MARGIN: usize = 2 << 20;

/// Call this before a faer product of whole matrices, or a solve, with these dimensions.
#[inline]
pub(super) fn reserve_for(sizes: [usize; 3]) -> Result<()> {
    if sizes.into_iter().fold(1, usize::saturating_mul) > MOST_UNPACKED {
        reserve()
    } else {
        Ok(())
    }
}

/// Makes sure that this thread has its buffer. Triangular products use it at any size.
#[inline]
pub(super) fn reserve() -> Result<()> {
    thread_local!(static RESERVED: Cell<bool> = const { Cell::new(false) });
    if cfg!(target_arch = "x86_64") && !RESERVED.get() {
        allocate()?;
        RESERVED.set(true);
    }
    Ok(())
}

#[cold]
fn allocate() -> Result<()> {
    // Threads take turns, or two could count on the same room. The lock holds a process id so that
    // a child forked while it is taken finds it free.
    static HOLDER: AtomicU32 = AtomicU32::new(0);
    static BYTES: LazyLock<usize> = LazyLock::new(|| 2 * cache_bytes() + MARGIN);
    let (operand, mut target) = (Matrix::zeros(17, 17)?, Matrix::zeros(17, 17)?);
    let process = std::process::id();
    while HOLDER.swap(process, Ordering::Acquire) == process {
        std::thread::yield_now();
    }
    let outcome = require_room(1, *BYTES).map(|()| {
        matmul(target.view_mut(), Accum::Replace, operand.view(), operand.view(), 1.0, Par::Seq)
    });
    HOLDER.store(0, Ordering::Release);
    outcome
}

/// The L3 cache of all the cores, reckoned as in `private_gemm_x86::cache`, which is not public.
fn cache_bytes() -> usize {
    let read = |index: usize, name: &str| {
        std::fs::read_to_string(format!("/sys/devices/system/cpu/cpu0/cache/index{index}/{name}"))
            .ok()
    };
    let sharers = |index| {
        let map = read(index, "shared_cpu_map")?;
        Some(map.chars().filter_map(|digit| digit.to_digit(16)).map(u32::count_ones).sum::<u32>())
    };
    let per_core = |index| {
        let kibibytes: usize = read(index, "size")?.trim().strip_suffix('K')?.parse().ok()?;
        (1024 * kibibytes * sharers(0)? as usize).checked_div(sharers(index)? as usize)
    };
    let third = per_core(3).unwrap_or(0) * num_cpus::get_physical();
    third.max(4 * per_core(2).unwrap_or(0)).max(2 << 20)
}
