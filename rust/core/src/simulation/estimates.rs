//! Tails, quantiles and their intervals, as a simulation estimates them.

use super::summary::{Place, Staircase};
use crate::nulls::exact::{least_counts, probability_bounds};
use crate::stack::{Groups, Outputs, Stack};
use crate::{Context, Result};

/// How many numbers are looked up together.
const WIDTH: usize = 16;

/// What a simulation is asked about each number.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Query {
    /// The share of draws above x.
    Sf,
    /// The share at or below x.
    Cdf,
    /// (The draws that may reach x, plus 1) / (draws + 1).
    Pvalue,
    /// The least draw with at most the share q above it.
    Isf,
    /// The least draw with at least the share q at or below it.
    Ppf,
    /// Bounds on the probability above x, each of which fails with this chance.
    SfInterval(f64),
    /// Two draws around the point with probability q above it, likewise.
    IsfInterval(f64),
}

impl Query {
    /// Whether the answer has two ends.
    pub fn is_interval(self) -> bool {
        matches!(self, Self::SfInterval(_) | Self::IsfInterval(_))
    }

    /// Fills the first of `outs` with an answer for each of `inputs`, or both with an interval.
    ///
    /// Returns whether all have one. NaN does not, nor a q that the draws cannot resolve: they get
    /// NaN.
    pub fn answer(
        self,
        context: Context,
        run: &Staircase,
        inputs: &Stack,
        outs: [&mut [f64]; 2],
    ) -> Result<bool> {
        let ends = usize::from(self.is_interval());
        let outputs = Outputs { arrays: outs, sizes: [1, ends] };
        let groups = Groups::new(inputs.len(), WIDTH, 30 + 2000 * ends);
        let init = || Ok(Vec::new());
        groups.map(context, outputs, init, |staging, _, first, outs| {
            let mut all = true;
            let given = inputs.packed(first..first + outs[0].len(), staging);
            let mut padded = [0.0; WIDTH];
            padded[..given.len()].copy_from_slice(given);
            let places = run.locate(padded);
            for (k, (&x, &place)) in given.iter().zip(&places).enumerate() {
                let found = self.answer_one(run, x, place)?.unwrap_or_else(|| {
                    all = false;
                    [f64::NAN; 2]
                });
                outs[0][k] = found[0];
                if let Some(high) = outs[1].get_mut(k) {
                    *high = found[1];
                }
            }
            Ok(all)
        })
    }

    #[inline(always)]
    fn answer_one(self, run: &Staircase, x: f64, place: Place) -> Result<Option<[f64; 2]>> {
        let (draws, draw) = (run.draws(), |rank| run.order_statistic(rank));
        Ok(match self {
            _ if x.is_nan() => None,
            Self::Sf => Some([(draws - run.up_to(place)) / draws; 2]),
            Self::Cdf => Some([run.up_to(place) / draws; 2]),
            Self::Pvalue => Some([(draws - run.surely_below(place) + 1.0) / (draws + 1.0); 2]),
            Self::Isf => expected(x, draws).map(|count| [draw(draws - count.floor()); 2]),
            Self::Ppf => expected(x, draws).map(|count| [draw(count.ceil()); 2]),
            Self::SfInterval(tail) => {
                let [fewest, most] = run.up_to_bounds(place);
                Some(probability_bounds([draws - most, draws - fewest], draws, tail)?)
            }
            Self::IsfInterval(tail) => interval_ranks(x, draws, tail)?.map(|ranks| ranks.map(draw)),
        })
    }
}

/// The number of draws that the share `q` stands for, if one or more lie on each side.
fn expected(q: f64, draws: f64) -> Option<f64> {
    // 0.07 of 100 draws is 7, although the product rounds to a little more.
    let (count, whole) = (q * draws, (q * draws).round());
    let count = if (count - whole).abs() <= 1e-15 * whole { whole } else { count };
    (1.0..=draws - 1.0).contains(&count).then_some(count)
}

/// The ranks of the two draws of [`Query::IsfInterval`], if so many `draws` have them.
pub fn interval_ranks(q: f64, draws: f64, tail: f64) -> Result<Option<[f64; 2]>> {
    let Some(count) = expected(q, draws) else { return Ok(None) };
    let [above, below] = least_counts(draws, count / draws, tail)?;
    Ok((above.min(below) >= 1.0).then_some([below, draws - above + 1.0]))
}
