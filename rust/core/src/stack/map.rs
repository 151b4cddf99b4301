//! The driver for plain loops over stacks, in which an item is never tried a second way.

use std::sync::atomic::{AtomicBool, Ordering};

use super::array::Stack;
use super::groups::{Groups, Outputs};
use crate::simd::{filled, reserve, with_simd};
use crate::{Context, Result};

/// What a loop's body returns: nothing, or a `bool` such as "every result is finite". The loop
/// returns the same type, and a `bool` is true if it was for every item.
pub(crate) trait Verdict {
    fn holds(self) -> bool;
    fn of(all: bool) -> Self;
}

impl Verdict for () {
    fn holds(self) -> bool {
        true
    }

    fn of(_: bool) {}
}

impl Verdict for bool {
    fn holds(self) -> bool {
        self
    }

    fn of(all: bool) -> bool {
        all
    }
}

impl Groups {
    /// [`map`] for a body that reads its own input. It gets a thread's state from `init`, and the
    /// number of the first item of a group.
    pub(crate) fn map<State: Send, V: Verdict, const N: usize>(
        self,
        context: Context,
        outputs: Outputs<N>,
        init: impl Fn() -> Result<State> + Sync,
        body: impl Fn(&mut State, Context, usize, &mut [&mut [f64]; N]) -> Result<V> + Sync,
    ) -> Result<V> {
        let all = AtomicBool::new(true);
        let group = |state: &mut State, context: Context, first, outs: &mut [&mut [f64]; N]| {
            if !body(state, context, first, outs)?.holds() {
                all.store(false, Ordering::Relaxed);
            }
            Ok(0)
        };
        self.run(context, outputs, init, group, |_, _, _, _| Ok(()))?;
        Ok(V::of(all.into_inner()))
    }
}

/// The input of [`map`].
pub(crate) struct Items<'a, const I: usize> {
    /// Stacks that have been broadcast together.
    pub inputs: [&'a Stack<'a>; I],
    /// The rough time of one item, in nanoseconds.
    pub cost: usize,
    /// How many numbers of scratch the formula needs.
    pub scratch: usize,
}

/// Applies `formula`, an `#[inline(always)]` closure, to each item. It gets the scratch, and each
/// input and output row after row.
pub(crate) fn map<V: Verdict, const I: usize, const O: usize>(
    context: Context,
    Items { inputs, cost, scratch }: Items<I>,
    outputs: Outputs<O>,
    formula: impl Fn(Context, &mut [f64], [&[f64]; I], [&mut [f64]; O]) -> Result<V> + Sync,
) -> Result<V> {
    let (count, out_sizes) = (inputs[0].len(), outputs.sizes);
    let sizes = inputs.map(|stack| stack.rows * stack.columns);
    let width = (2048 / (1 + sizes.iter().sum::<usize>())).clamp(1, 48);
    let init = || Ok((filled(scratch, 0.0)?, [const { Vec::new() }; I]));
    let groups = Groups::new(count, width, cost + 4);
    groups.map(context, outputs, init, |(scratch, stagings), context, first, outs| {
        let length = width.min(count - first);
        let (mut runs, mut steps) = ([&[][..]; I], sizes);
        for (k, staging) in stagings.iter_mut().enumerate() {
            let items = if inputs[k].is_constant() { 0..1 } else { first..first + length };
            steps[k] *= usize::from(items.len() > 1);
            if width == 1 && inputs[k].as_slice(first).is_none() {
                staging.clear();
                reserve(staging, sizes[k])?;
            }
            runs[k] = if sizes[k] == 0 { &[] } else { inputs[k].packed(items, staging) };
        }
        with_simd!(_ => {
            let mut all = true;
            for item in 0..length {
                let mut out_sizes = out_sizes.into_iter();
                let outs = outs.each_mut().map(|out| {
                    let size = out_sizes.next().unwrap_or(0);
                    &mut out[item * size..][..size]
                });
                let items = std::array::from_fn(|k| &runs[k][item * steps[k]..][..sizes[k]]);
                all &= formula(context, scratch, items, outs)?.holds();
            }
            Ok(V::of(all))
        })
    })
}
