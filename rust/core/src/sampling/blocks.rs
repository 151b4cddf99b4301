//! Cutting a range of draws into the blocks that have a stream each.

use crate::error::require;
use crate::{Context, Result};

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
    let (first, skip) = (start / block_draws as u64, (start % block_draws as u64) as usize);
    let (head, rest) = out.split_at_mut(out.len().min((block_draws - skip) * draw_len));
    let later = rest.chunks_mut(block_draws * draw_len).enumerate();
    let spans = std::iter::once(Span { block: first, skip, out: head })
        .chain(later.map(|(index, out)| Span { block: first + 1 + index as u64, skip: 0, out }));
    context.fold(spans, init, draw).map(drop)
}
