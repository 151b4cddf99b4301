//! The null laws, and the range in which each has been verified.

use super::cumulants::{Cumulants, MultiGamma, merged};
use super::distribution::{Distribution, Form};
use super::inversion::Inversion;
use super::largest_root::{LargestRoot, Weight};
use super::ratio::Ratio;
use super::traces::{Kind, Roots, Trace};
use crate::Result;
use crate::error::require;
use crate::simd::require_room;

const MAX_VARIABLES: u64 = 100_000;
const MAX_DF: u64 = 1_000_000_000_000;
/// The degrees of freedom of a law's χ² limit. Beyond them, rounding x alone moves a far tail.
const MAX_LIMIT_DF: u64 = 500_000_000;
/// The terms in one cumulant function.
const MAX_TERMS: u64 = 2_000_000;
/// A bound on the bytes that one term takes while a law is built.
const TERM_BYTES: usize = 128;
const MAX_ROOTS: u64 = 300;
const MAX_TRACE_ROOTS: u64 = 50;
/// The larger of p and df_hyp, for a trace of several roots.
const MAX_TRACE_DF: u64 = 100_000;
/// Weights below this share of the largest are left out of a quadratic form.
const LEAST_WEIGHT: f64 = 1e-250;

fn max_root_df(roots: u64) -> u64 {
    if roots <= 30 { 1_000_000_000 } else { 100_000_000 }
}

fn verified(value: u64, limit: u64, what: &str) -> Result<()> {
    require!(
        value <= limit,
        "the exact law is verified for {what} up to {limit}, not {value}; use covara.simulate"
    );
    Ok(())
}

fn check_wishart(p: u64, df: u64) -> Result<()> {
    require!(1 <= p && p <= df, "p must be from 1 to the degrees of freedom, {df}, not {p}");
    verified(df, MAX_DF, "degrees of freedom")
}

fn gamma(size: u64, rate: u64, power: f64) -> MultiGamma {
    MultiGamma { size: size as usize, rate: rate as f64, offset: 0.0, power }
}

/// The sum of the powers given for each value.
fn tally(terms: impl Iterator<Item = (u64, f64)>) -> impl Iterator<Item = (u64, f64)> {
    let terms = terms.map(|(value, power)| (value as f64, power)).collect();
    merged(terms).into_iter().map(|(value, power)| (value as u64, power))
}

impl Distribution {
    fn inverted(cumulants: Option<Cumulants>, scale: f64, least: f64) -> Self {
        let form = |known| Form::Inverted { inversion: Inversion::new(known), scale, least };
        Self(cumulants.map_or(Form::Zero, form))
    }

    fn gamma_product(center: f64, factors: &[MultiGamma], scale: f64) -> Result<Self> {
        let sizes = factors.iter().map(|factor| factor.size as u64);
        verified(sizes.clone().max().unwrap_or(0), MAX_VARIABLES, "a number of variables")?;
        let terms = sizes.map(|size| size + 10).sum();
        verified(terms, MAX_TERMS, "a number of gamma factors")?;
        require_room(terms as usize, TERM_BYTES)?;
        let cumulants = Cumulants::of_gammas(center, factors);
        let limit_df = cumulants.as_ref().map_or(0.0, |known| 2.0 * known.total_order());
        verified(limit_df as u64, MAX_LIMIT_DF, "a number of constraints")?;
        Ok(Self::inverted(cumulants, scale, 0.0))
    }

    fn odds(top: f64, bottom: f64, scale: f64) -> Self {
        Self(Form::Ratio(Ratio::odds(top, bottom, scale)))
    }

    /// χ² with real degrees of freedom: 0, or at least 1.
    pub fn chi_square(df: f64) -> Result<Self> {
        Self::chi_square_mixture([(1.0, df)].into_iter())
    }

    /// scale χ²(top) / χ²(bottom), for real degrees of freedom from 1: a multiple of F.
    pub fn variance_ratio(top: f64, bottom: f64, scale: f64) -> Result<Self> {
        require!(
            top >= 1.0 && bottom >= 1.0 && scale > 0.0,
            "degrees of freedom must be at least 1"
        );
        verified(top as u64, MAX_LIMIT_DF, "a number of constraints")?;
        verified(bottom as u64, MAX_DF, "degrees of freedom")?;
        Ok(Self::odds(top, bottom, scale))
    }

    /// Σ weights × independent χ²(1).
    pub fn quadratic_form(weights: &[f64]) -> Result<Self> {
        verified(weights.len() as u64, MAX_TERMS, "a number of weights")?;
        require_room(weights.len(), TERM_BYTES)?;
        Self::chi_square_mixture(weights.iter().map(|&weight| (weight, 1.0)))
    }

    /// Σ weight × independent χ²(df), for (weight, df) with each df 0 or at least 1.
    pub fn chi_square_mixture(terms: impl Iterator<Item = (f64, f64)> + Clone) -> Result<Self> {
        let terms = terms.filter(|&(weight, df)| weight != 0.0 && df != 0.0);
        let valid =
            terms.clone().all(|(weight, df)| weight.is_finite() && weight > 0.0 && df >= 1.0);
        require!(
            valid,
            "weights must be finite and not negative, and degrees of freedom at least 1"
        );
        let total: f64 = terms.clone().map(|(_, df)| df).sum();
        verified(total as u64, MAX_LIMIT_DF, "degrees of freedom")?;
        let scale = terms.clone().map(|(weight, _)| weight).fold(0.0, f64::max);
        if scale > 0.0 && terms.clone().all(|(weight, _)| weight == scale) {
            return Ok(Self(Form::Ratio(Ratio::chi_square(total, scale))));
        }
        let kept = terms.clone().filter(|(weight, _)| weight / scale >= LEAST_WEIGHT);
        let poles: Vec<_> = kept.map(|(weight, df)| (0.5 * (scale / weight), df / 2.0)).collect();
        let least = if poles.len() < terms.count() { scale * (1e30 * LEAST_WEIGHT) } else { 0.0 };
        Ok(Self::inverted(Cumulants::of_poles(poles), scale, least))
    }

    /// -ln of Wilks' lambda.
    pub fn wilks(p: u64, df_error: u64, df_hyp: u64) -> Result<Self> {
        check_wishart(p, df_error)?;
        // The law is the same with p and df_hyp exchanged, and the lesser sets the cost.
        let (size, offset) = (p.min(df_hyp), p.max(df_hyp) as f64 / -2.0);
        let factors = [MultiGamma { offset, ..gamma(size, 1, 1.0) }, gamma(size, 1, -1.0)];
        Self::gamma_product((df_error as f64 + df_hyp as f64) / 2.0, &factors, 1.0)
    }

    /// The degrees of freedom of the χ² variables whose ratio is the only root.
    fn only_root(p: u64, df_error: u64, df_hyp: u64) -> Result<(f64, f64)> {
        check_wishart(p, df_error)?;
        require!(df_hyp >= 1, "df_hyp must be at least 1");
        verified(p.max(df_hyp), MAX_LIMIT_DF, "a number of constraints")?;
        Ok((p.max(df_hyp) as f64, (df_error - p + 1) as f64))
    }

    fn trace(kind: Kind, p: u64, df_error: u64, df_hyp: u64) -> Result<Self> {
        check_wishart(p, df_error)?;
        verified(p.min(df_hyp), MAX_TRACE_ROOTS, "min(p, df_hyp)")?;
        verified(p.max(df_hyp), MAX_TRACE_DF, "p and df_hyp")?;
        let (count, a, b) =
            (p.min(df_hyp) as usize, p.abs_diff(df_hyp) as f64, (df_error - p) as f64);
        Ok(Self(Form::Trace(Box::new(Trace::new(kind, Roots { count, a, b })?))))
    }

    /// Pillai's trace.
    pub fn pillai(p: u64, df_error: u64, df_hyp: u64) -> Result<Self> {
        if p.min(df_hyp) > 1 {
            return Self::trace(Kind::Pillai, p, df_error, df_hyp);
        }
        let (top, bottom) = Self::only_root(p, df_error, df_hyp)?;
        Ok(Self(Form::Ratio(Ratio::share(top, bottom))))
    }

    /// The Hotelling-Lawley trace.
    pub fn hotelling_lawley(p: u64, df_error: u64, df_hyp: u64) -> Result<Self> {
        if p.min(df_hyp) > 1 {
            return Self::trace(Kind::HotellingLawley, p, df_error, df_hyp);
        }
        let (top, bottom) = Self::only_root(p, df_error, df_hyp)?;
        Ok(Self::odds(top, bottom, 1.0))
    }

    /// Hotelling's T².
    pub fn hotelling_t2(p: u64, df: u64) -> Result<Self> {
        let (top, bottom) = Self::only_root(p, df, 1)?;
        Ok(Self::odds(top, bottom, df as f64))
    }

    /// The largest eigenvalue of E⁻¹H.
    pub fn roy(p: u64, df_error: u64, df_hyp: u64) -> Result<Self> {
        if p.min(df_hyp) <= 1 {
            return Self::hotelling_lawley(p, df_error, df_hyp);
        }
        check_wishart(p, df_error)?;
        verified(df_error, max_root_df(p.min(df_hyp)), "df_error")?;
        Self::largest_root((p, df_hyp), "df_hyp", Some((df_error - p) as f64))
    }

    /// The largest eigenvalue of a standard Wishart matrix.
    pub fn largest_eigenvalue(p: u64, df: u64) -> Result<Self> {
        match p.min(df) {
            0 | 1 => Self::chi_square((p * df) as f64),
            _ => Self::largest_root((p, df), "df", None),
        }
    }

    fn largest_root((p, df): (u64, u64), name: &str, b: Option<f64>) -> Result<Self> {
        verified(p.min(df), MAX_ROOTS, &format!("min(p, {name})"))?;
        verified(p.max(df), max_root_df(p.min(df)), &format!("p and {name}"))?;
        let weight = Weight { a: p.abs_diff(df) as f64, b };
        Ok(Self(Form::Root(LargestRoot::new(p.min(df) as usize, weight))))
    }

    /// -ln of Mauchly's W.
    pub fn sphericity(p: u64, df: u64) -> Result<Self> {
        check_wishart(p, df)?;
        Self::gamma_product(df as f64 / 2.0, &[gamma(p, 1, 1.0), gamma(1, p, -1.0)], 1.0)
    }

    /// df (tr S - ln det S - p), where df S is a standard Wishart matrix.
    pub fn known_covariance(p: u64, df: u64) -> Result<Self> {
        check_wishart(p, df)?;
        Self::gamma_product(0.5, &[gamma(p, df, 1.0)], 1.0)
    }

    /// Box's M, uncorrected, for groups with these degrees of freedom.
    pub fn box_m(p: u64, dfs: &[u64]) -> Result<Self> {
        dfs.iter().try_for_each(|&df| check_wishart(p, df))?;
        let pooled = dfs.iter().fold(0u64, |sum, &df| sum.saturating_add(df));
        verified(pooled, 100 * MAX_DF, "pooled degrees of freedom")?;
        require_room(dfs.len(), TERM_BYTES)?;
        let powers = tally(dfs.iter().map(|&df| (df, 1.0)).chain([(pooled, -1.0)]));
        let factors: Vec<_> = powers.map(|(df, power)| gamma(p, df, power)).collect();
        Self::gamma_product(0.5, &factors, 1.0)
    }

    /// -ln(det W / Π det of its diagonal blocks), for blocks of these sizes.
    pub fn independence(sizes: &[u64], df: u64) -> Result<Self> {
        let p = sizes.iter().fold(0u64, |sum, &size| sum.saturating_add(size));
        require_room(sizes.len(), TERM_BYTES)?;
        let blocks: Vec<_> = sizes.iter().map(|&size| (0, size)).collect();
        Self::decomposable(&blocks, &[(0, p)], df, 1.0)
    }

    /// The law of [`NullSampler::graph_deviance`](crate::nulls::NullSampler::graph_deviance).
    pub fn graph_deviance(earlier_degrees: &[u64], larger_degrees: &[u64], n: u64) -> Result<Self> {
        let nested = earlier_degrees.len() == larger_degrees.len()
            && earlier_degrees.iter().zip(larger_degrees).all(|(degree, larger)| degree <= larger);
        require!(nested, "a node cannot have more earlier neighbours than in the larger graph");
        require_room(larger_degrees.len(), TERM_BYTES)?;
        let steps = |degrees: &[u64]| degrees.iter().map(|&degree| (degree, 1)).collect::<Vec<_>>();
        let (earlier, larger) = (steps(earlier_degrees), steps(larger_degrees));
        Self::decomposable(&earlier, &larger, n.saturating_sub(1), n as f64)
    }

    /// scale times the difference between two chordal graphs in ln(Π det W_clique / Π det
    /// W_separator). Each clique is given by the size of its separator and the nodes that it adds.
    fn decomposable(
        cliques: &[(u64, u64)],
        larger: &[(u64, u64)],
        df: u64,
        scale: f64,
    ) -> Result<Self> {
        check_wishart(larger.iter().map(|(shared, added)| shared + added).max().unwrap_or(0), df)?;
        // Separators, and then cliques: each run is nearly sorted.
        let sizes = |sign: f64| {
            let signed = cliques.iter().map(move |clique| (clique, -sign));
            signed.chain(larger.iter().map(move |clique| (clique, sign)))
        };
        let separators = sizes(-1.0).map(|(&(shared, _), sign)| (shared, sign));
        let whole = sizes(1.0).map(|(&(shared, added), sign)| (shared + added, sign));
        let powers = tally(separators.chain(whole));
        let factors: Vec<_> = powers.map(|(size, power)| gamma(size, 1, power)).collect();
        Self::gamma_product(df as f64 / 2.0, &factors, scale)
    }
}
