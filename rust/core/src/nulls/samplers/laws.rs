//! Each law's parameters, and the model that draws it.

use std::fmt::Display;

use super::beta_sum::{BetaSum, BetaTerm};
use super::bidiagonal::{Bidiagonal, Ensemble};
use super::divergence::Divergence;
use super::{Model, NullSampler};
use crate::Result;
use crate::error::require;
use crate::simd::require_room;

/// The most variables that a law may have.
const MAX_DIMENSION: u64 = 100_000;
/// The most degrees of freedom that a law may have.
const MAX_DF: u64 = 1_000_000_000_000;
/// The most variables times groups in Box's M.
const MAX_PIVOTS: u64 = 1_000_000;

/// A bound on the bytes that one term takes while a sampler is built.
const TERM_BYTES: usize = 64;

fn check_range(name: impl Display, value: u64, most: u64) -> Result<()> {
    require!((1..=most).contains(&value), "{name} must be from 1 to {most}, not {value}");
    Ok(())
}

/// A Wishart matrix of dimension `p` with these degrees of freedom must be invertible.
fn check_full_rank(p: u64, name: impl Display, df: u64) -> Result<()> {
    check_range("p", p, MAX_DIMENSION)?;
    require!(
        df >= p,
        "{name} must be at least the number of variables, {p}, not {df}: with fewer the sample \
         covariance is singular and the statistic undefined"
    );
    check_range(name, df, MAX_DF)
}

/// Returns how far `df_error` exceeds `p`.
fn check_manova(p: u64, df_error: u64, df_hyp: u64) -> Result<u64> {
    check_full_rank(p, "df_error", df_error)?;
    check_range("df_hyp", df_hyp, MAX_DF)?;
    Ok(df_error - p)
}

fn wishart(p: u64, df: u64) -> Result<Bidiagonal> {
    check_range("p", p, MAX_DIMENSION)?;
    check_range("df", df, MAX_DF)?;
    Ok(Bidiagonal::new(Ensemble::Wishart, p, df))
}

impl NullSampler {
    /// `scale` times a sum of independent terms. With none it is zero.
    fn beta_sum(terms: impl IntoIterator<Item = BetaTerm>, scale: f64) -> Result<Self> {
        Ok(Self::new(Model::BetaSum(BetaSum::new(terms, scale))))
    }

    /// -log of Wilks' lambda.
    pub fn wilks(p: u64, df_error: u64, df_hyp: u64) -> Result<Self> {
        let b = check_manova(p, df_error, df_hyp)?;
        // The law is symmetric in p and df_hyp at fixed b, so the smaller counts the terms.
        let term = |k| BetaTerm { kept: b + k, lost: p.max(df_hyp) };
        Self::beta_sum((1..=p.min(df_hyp)).rev().map(term), 1.0)
    }

    /// tr H (E + H)⁻¹.
    pub fn pillai(p: u64, df_error: u64, df_hyp: u64) -> Result<Self> {
        let b = check_manova(p, df_error, df_hyp)?;
        Ok(Self::new(Model::Trace(Bidiagonal::new(Ensemble::Share { b }, p, df_hyp), 1.0)))
    }

    /// tr E⁻¹ H.
    pub fn hotelling_lawley(p: u64, df_error: u64, df_hyp: u64) -> Result<Self> {
        let b = check_manova(p, df_error, df_hyp)?;
        Ok(Self::new(Model::Trace(Bidiagonal::new(Ensemble::Ratio { b }, p, df_hyp), 1.0)))
    }

    /// The largest eigenvalue of E⁻¹ H.
    pub fn roy(p: u64, df_error: u64, df_hyp: u64) -> Result<Self> {
        let b = check_manova(p, df_error, df_hyp)?;
        Ok(Self::largest_root(Bidiagonal::new(Ensemble::Ratio { b }, p, df_hyp)))
    }

    /// Hotelling's T².
    pub fn hotelling_t2(p: u64, df: u64) -> Result<Self> {
        check_full_rank(p, "df", df)?;
        Ok(Self::new(Model::Trace(Bidiagonal::new(Ensemble::Ratio { b: df - p }, p, 1), df as f64)))
    }

    /// χ².
    pub fn chi_square(df: u64) -> Result<Self> {
        Ok(Self::largest_root(wishart(1, df)?))
    }

    /// -log of Mauchly's W.
    pub fn sphericity(p: u64, df: u64) -> Result<Self> {
        check_full_rank(p, "df", df)?;
        match p {
            1 => Self::beta_sum([], 1.0),
            2 => Self::beta_sum([BetaTerm { kept: df - 1, lost: 2 }], 1.0),
            _ => Ok(Self::new(Model::Divergences(vec![Divergence::of_one_sample(p, df, false)]))),
        }
    }

    /// df (tr S - log det S - p), with S a standard Wishart matrix over df.
    pub fn known_covariance(p: u64, df: u64) -> Result<Self> {
        check_full_rank(p, "df", df)?;
        Ok(Self::new(Model::Divergences(vec![Divergence::of_one_sample(p, df, true)])))
    }

    /// Box's M, uncorrected, for groups with these degrees of freedom.
    pub fn box_m(p: u64, dfs: &[u64]) -> Result<Self> {
        require!(!dfs.is_empty(), "dfs must hold the degrees of freedom of at least one group");
        for (group, &df) in dfs.iter().enumerate() {
            check_full_rank(p, format_args!("dfs[{group}]"), df)?;
        }
        check_range("p times the number of groups", p * dfs.len() as u64, MAX_PIVOTS)?;
        require_room(p as usize * dfs.len(), TERM_BYTES)?;
        let terms = if dfs.len() > 1 { Divergence::of_groups(p, dfs) } else { Vec::new() };
        Ok(Self::new(Model::Divergences(terms)))
    }

    /// -log of det W over the determinants of its diagonal blocks, which have these sizes.
    pub fn independence(sizes: &[u64], df: u64) -> Result<Self> {
        for (block, &size) in sizes.iter().enumerate() {
            check_range(format_args!("sizes[{block}]"), size, MAX_DIMENSION)?;
        }
        check_range("the sum of sizes", sizes.iter().sum(), MAX_DIMENSION)?;
        check_full_rank(sizes.iter().sum(), "df", df)?;
        // The first block has no terms, so the largest goes first.
        let mut sizes = sizes.to_vec();
        sizes.sort_unstable();
        let (mut terms, mut earlier) = (Vec::new(), 0);
        for size in sizes.into_iter().rev() {
            terms.extend((0..size).map(|j| BetaTerm { kept: df - earlier - j, lost: earlier }));
            earlier += size;
        }
        Self::beta_sum(terms, 1.0)
    }

    /// The deviance of a chordal graph fitted to n rows. Its nodes are in an order in which each
    /// one's earlier neighbours, of which there are `earlier_degrees`, form a clique.
    /// `larger_degrees` are those of the chordal graph that it is tested against, each at least
    /// its counterpart: 0, 1, 2, ... for the full graph.
    pub fn graph_deviance(earlier_degrees: &[u64], larger_degrees: &[u64], n: u64) -> Result<Self> {
        let largest_clique = larger_degrees.iter().max().map_or(0, |degree| degree + 1);
        check_full_rank(largest_clique, "n - 1", n.saturating_sub(1))?;
        require_room(larger_degrees.len(), TERM_BYTES)?;
        let terms = larger_degrees.iter().zip(earlier_degrees).map(|(&larger, &degree)| BetaTerm {
            kept: n - 1 - larger,
            lost: larger.saturating_sub(degree),
        });
        Self::beta_sum(terms, n as f64)
    }

    /// The largest eigenvalue of a standard Wishart matrix.
    pub fn largest_eigenvalue(p: u64, df: u64) -> Result<Self> {
        Ok(Self::largest_root(wishart(p, df)?))
    }

    /// All `p` eigenvalues of a standard Wishart matrix, descending.
    pub fn wishart_eigenvalues(p: u64, df: u64) -> Result<Self> {
        Ok(Self::new(Model::Spectrum(wishart(p, df)?, p as usize)))
    }

    /// The sum of `weights` times independent χ²(1) variables.
    pub fn quadratic_form(weights: &[f64]) -> Result<Self> {
        require!(!weights.is_empty(), "weights must hold at least one number");
        for (index, &weight) in weights.iter().enumerate() {
            require!(
                weight.is_finite() && weight >= 0.0,
                "weights must be finite and not negative, but is {weight} at index {index}"
            );
        }
        require_room(weights.len(), TERM_BYTES)?;
        let mut sorted: Vec<f64> = weights.iter().copied().filter(|&weight| weight > 0.0).collect();
        sorted.sort_unstable_by(f64::total_cmp);
        let terms = sorted.chunk_by(f64::eq).map(|equal| (equal[0], equal.len() as f64));
        Ok(Self::new(Model::ChiSquares(terms.collect())))
    }

    fn largest_root(matrix: Bidiagonal) -> Self {
        Self::new(if matrix.order == 1 { Model::Trace(matrix, 1.0) } else { Model::Top(matrix) })
    }
}
