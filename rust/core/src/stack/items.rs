//! Formulas with so little arithmetic that moving a stack into lanes would be most of their time.

use super::array::Stack;
use super::groups::{Groups, OnError, Outputs};
use crate::simd::{filled, reserve, with_simd};
use crate::{Context, Result};

/// Applies `formula`, an `#[inline(always)]` closure, to each item of stacks that have been
/// broadcast together. It gets `room` numbers of scratch and the items row after row, and `cost` is
/// its rough time in nanoseconds.
pub(crate) fn for_each_item<const I: usize, const O: usize>(
    context: Context,
    (inputs, cost, room): ([&Stack; I], usize, usize),
    outputs: Outputs<O>,
    formula: impl Fn(Context, &mut [f64], [&[f64]; I], [&mut [f64]; O]) -> Result<()> + Sync,
) -> Result<()> {
    let (count, out_sizes) = (inputs[0].len(), outputs.sizes);
    let sizes = inputs.map(|stack| stack.rows * stack.columns);
    let width = (2048 / (1 + sizes.iter().sum::<usize>())).clamp(1, 48);
    Groups { count, width, cost: cost + 4, on_error: OnError::Raise }.run(
        context,
        outputs,
        || Ok((filled(room, 0.0)?, [const { Vec::new() }; I])),
        |(scratch, stagings), context, first, outs| {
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
                for item in 0..length {
                    let mut out_sizes = out_sizes.into_iter();
                    let outs = outs.each_mut().map(|out| {
                        let size = out_sizes.next().unwrap_or(0);
                        &mut out[item * size..][..size]
                    });
                    formula(context, scratch, std::array::from_fn(|k| &runs[k][item * steps[k]..][..sizes[k]]), outs)?;
                }
                Ok(0)
            })
        },
        |_, _, _, _| Ok(()),
    )
}
