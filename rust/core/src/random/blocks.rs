//! Cutting a range of draws into the blocks that have a stream each.

use crate::error::require;
use crate::{Context, Result};

/// The most numbers that a thread takes at once. It spans several huge pages, since threads that
/// first touch the same page wait for each other.
const RUN_LEN: usize = 1 << 20;

/// The part of one block that a caller asked for.
pub struct Span<'a> {
    /// The block's number, which selects its stream.
    pub block: u64,
    /// How many draws at the start of the block are not wanted.
    pub skip: usize,
    /// Where the wanted draws go.
    pub out: &'a mut [f64],
}

/// Fills `out` with the draws from number `start` on, each of `draw_len` numbers.
///
/// `draw` is called once for each block of `block_draws` draws that the range touches, with one
/// state from `init` per thread. A block should take between 10 µs and 10 ms.
pub fn draw_in_blocks<State: Send>(
    context: Context,
    (block_draws, draw_len): (usize, usize),
    start: u64,
    out: &mut [f64],
    init: impl Fn() -> Result<State> + Sync,
    draw: impl Fn(&mut State, Span) -> Result<()> + Sync,
) -> Result<()> {
    if out.is_empty() {
        return Ok(());
    }
    require!(out.len().is_multiple_of(draw_len), "out does not hold a whole number of draws");
    require!(
        start.checked_add((out.len() / draw_len) as u64).is_some(),
        "start is too large: the draws must end before number 2**64"
    );
    let block_len = block_draws * draw_len;
    let (mut block, mut skip) = (start / block_draws as u64, (start % block_draws as u64) as usize);
    let blocks = (skip * draw_len + out.len()).div_ceil(block_len);
    if blocks == 1 {
        return draw(&mut init()?, Span { block, skip, out });
    }
    let mut rest = out;
    // Runs of blocks, which shrink towards the end so that the threads finish together.
    let runs = std::iter::from_fn(|| {
        let count = (RUN_LEN.min(rest.len() / (2 * context.threads())) / block_len).max(1);
        let out = rest.split_off_mut(..rest.len().min(count * block_len - skip * draw_len))?;
        let run = Span { block, skip: std::mem::take(&mut skip), out };
        block = block.wrapping_add(count as u64);
        (!run.out.is_empty()).then_some(run)
    });
    let draw_run = |state: &mut State, Span { block, skip, out }: Span| {
        let (head, later) = out.split_at_mut(out.len().min(block_len - skip * draw_len));
        draw(state, Span { block, skip, out: head })?;
        for (index, out) in later.chunks_mut(block_len).enumerate() {
            context.check()?;
            draw(state, Span { block: block + 1 + index as u64, skip: 0, out })?;
        }
        Ok(())
    };
    context.fold(runs.take(blocks), init, draw_run).map(drop)
}
