//! Prefetching at the pace of some arithmetic.

use super::prefetch;

/// Memory that will be wanted soon, asked for a little with each [`Lookahead::step`].
///
/// Transposes prefetch as they go, but faster than memory answers, and the CPU drops what it has no
/// room to wait for. Asking again between them gains up to a third on a stack that is not cached.
#[derive(Default)]
pub struct Lookahead {
    /// For each run, the next address, the end, and the bytes of a step.
    runs: [[usize; 3]; 4],
    count: usize,
    /// The steps taken since the runs were cleared, and between the two clearings before.
    steps: usize,
    expected: usize,
}

impl Lookahead {
    /// Forgets all runs.
    #[inline(always)]
    pub fn clear(&mut self) {
        (self.count, self.expected) = (0, std::mem::take(&mut self.steps));
    }

    /// Spreads `data` over as many steps as the last round took, unless it is too short to matter
    /// or too long to stay in the cache.
    #[inline(always)]
    pub fn add<T>(&mut self, data: &[T]) {
        let (start, bytes, steps) = (data.as_ptr().addr(), size_of_val(data), self.expected);
        if let (Some(run), 2_500..350_000, 1..) = (self.runs.get_mut(self.count), bytes, steps) {
            *run = [start, start + bytes, bytes.div_ceil(steps)];
            self.count += 1;
        }
    }

    /// Asks for the next part of each run.
    #[inline(always)]
    pub fn step(&mut self) {
        self.steps += 1;
        for [next, end, length] in &mut self.runs[..self.count] {
            let stop = (*next + *length).min(*end);
            while *next < stop {
                // With an empty slice as the base, the index is the address itself.
                prefetch::<u8>(&[], *next);
                *next += 64;
            }
        }
    }
}
