//! Laws whose real parameters are estimated, and so differ from one data set to the next.

use super::distribution::Form;
use super::inversion::Contour;
use super::ratio::Ratio;
use super::{Distribution, Task};
use crate::error::require;
use crate::simd::LANES;
use crate::stack::Stack;
use crate::{Context, Result};

/// A kind of law, which a vector of parameters picks from.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Family {
    /// `[top, bottom, scale]`, as in [`Distribution::variance_ratio`].
    VarianceRatio,
    /// `[weight, df, weight, df, ...]`, as in [`Distribution::chi_square_mixture`].
    ChiSquareMixture,
}

impl Family {
    fn member(self, parameters: &[f64]) -> Result<Distribution> {
        if let (Self::VarianceRatio, &[top, bottom, scale]) = (self, parameters) {
            return Distribution::variance_ratio(top, bottom, scale);
        }
        let fits = self == Self::ChiSquareMixture && parameters.len().is_multiple_of(2);
        require!(fits, "{self:?} cannot take {} parameters", parameters.len());
        Distribution::chi_square_mixture(parameters.chunks(2).map(|term| (term[0], term[1])))
    }

    /// As [`Distribution::evaluate`], with each of the `parameters` for each input. The stacks
    /// must have been broadcast together.
    pub fn evaluate(
        self,
        context: Context,
        task: Task,
        parameters: &[Stack],
        inputs: &Stack,
        out: &mut [f64],
    ) -> Result<()> {
        const BATCH: usize = 128;
        require!(
            parameters.iter().chain([inputs]).all(|stack| stack.len() == out.len()),
            "out must have one entry for each input"
        );
        let init = || Ok((Contour::default(), vec![0.0; parameters.len()], Vec::new()));
        let work = |(contour, vector, ratios): &mut (Contour, Vec<f64>, Vec<Ratio>),
                    (batch, out): (usize, &mut [f64])| {
            for (first, out) in (batch * BATCH..).step_by(LANES).zip(out.chunks_mut(LANES)) {
                let mut values = [0.0; LANES];
                let mut places = [0; LANES];
                ratios.clear();
                for (lane, result) in out.iter_mut().enumerate() {
                    for (value, stack) in vector.iter_mut().zip(parameters) {
                        *value = stack.entry(first + lane, 0, 0);
                    }
                    let input = inputs.entry(first + lane, 0, 0);
                    match self.member(vector)? {
                        // These wait, to be done together.
                        Distribution(Form::Ratio(ratio)) => {
                            (values[ratios.len()], places[ratios.len()]) = (input, lane);
                            ratios.push(ratio);
                        }
                        law => *result = law.value(context, task, input, contour)?,
                    }
                }
                if !ratios.is_empty() {
                    Ratio::evaluate(ratios, task, &mut values[..ratios.len()])?;
                    (0..ratios.len()).for_each(|index| out[places[index]] = values[index]);
                }
            }
            Ok(())
        };
        context.fold(out.chunks_mut(BATCH).enumerate(), init, work).map(drop)
    }
}
