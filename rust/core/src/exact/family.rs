//! Laws whose real parameters are estimated, and so differ from one data set to the next.

use super::cumulants::View;
use super::{Distribution, Function, Side};
use crate::array::Stack;
use crate::error::require;
use crate::{Context, Error, Result};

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
        match (self, parameters) {
            (Self::VarianceRatio, &[top, bottom, scale]) => {
                Distribution::variance_ratio(top, bottom, scale)
            }
            (Self::ChiSquareMixture, _) if parameters.len().is_multiple_of(2) => {
                Distribution::chi_square_mixture(
                    parameters.chunks(2).map(|term| (term[0], term[1])),
                )
            }
            _ => {
                Err(Error::Invalid(format!("{self:?} cannot take {} parameters", parameters.len())))
            }
        }
    }

    /// As [`Distribution::evaluate`], with a vector of `parameters` for each input. The stacks
    /// must have been broadcast together.
    pub fn evaluate(
        self,
        context: Context,
        task: (Function, Side),
        parameters: &Stack,
        inputs: &Stack,
        out: &mut [f64],
    ) -> Result<()> {
        const BATCH: usize = 64;
        require!(
            inputs.len() == out.len() && parameters.len() == out.len(),
            "out must have one entry for each input"
        );
        let init = || Ok((View::default(), vec![0.0; parameters.rows]));
        let work = |(view, vector): &mut (View, Vec<f64>), (batch, out): (usize, &mut [f64])| {
            for (item, result) in (batch * BATCH..).zip(out) {
                parameters.read(item, vector);
                *result =
                    self.member(vector)?.value(context, task, inputs.entry(item, 0, 0), view)?;
            }
            Ok(())
        };
        context.fold(out.chunks_mut(BATCH).enumerate(), init, work).map(drop)
    }
}
