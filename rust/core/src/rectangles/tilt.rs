//! Minimax tilting (Botev, 2017; for t laws, Botev and L'Ecuyer, 2015).
//!
//! Each normal is drawn about the mean that makes the largest weight least. Any means leave the
//! estimate unbiased, so a search that stops early costs only points.

use nalgebra::{DMatrix, DVector};

use super::normal::{FAR, LN_ROOT_TWO_PI, Truncated};
use super::points::{BLOCK, Points, standard_normals};
use super::radius::Radius;
use super::roots::root;
use super::separation::{Limit, Separated, dot};
use crate::simd::*;
use crate::{Context, Result};

/// A limit that has no normal of its own is given one, with this deviation, for the search.
const LEAST_BLUR: f64 = 0.01;

/// How to draw.
pub struct Tilt {
    pub means: Vec<f64>,
    pub radius: Option<Radius>,
    pub typical_s: f64,
}

impl Tilt {
    /// For these degrees of freedom, and a guess at the s that matters most.
    pub fn new(context: Context, separated: &Separated, df: f64, guess: f64) -> Result<Self> {
        let mut saddle = Saddle::new(separated);
        let (mut radius, mut typical_s) = (None, 1.0);
        if df == f64::INFINITY {
            saddle.solve(context, 1.0)?;
        } else {
            // The fall of the log of density times probability in t = ln s², over df / 2.
            let mut fall = |t: f64| Ok(t.exp_m1() - saddle.solve(context, (t / 2.0).exp())? / df);
            let spread = (2.0 / df).sqrt().min(1.0);
            let search = (2.0 * guess.ln(), spread / 2.0, 1400.0);
            let center = root(search, 0.05 * spread, &mut fall)?.clamp(-1400.0, 700.0);
            let curvature = (fall(center - spread)? - fall(center)?) / -spread;
            typical_s = (center / 2.0).exp();
            // A narrower law than that of s would give weights without a bound.
            radius = Some(Radius::placed(df, center, curvature.clamp(0.4, 1.0).sqrt().recip()));
        }
        let mut means = vec![0.0; separated.0.len()];
        for (row, pull) in saddle.rows.iter().zip(saddle.pulls.iter()) {
            let pushed = means.iter_mut().zip(&row.limit.slopes);
            pushed.for_each(|(mean, slope)| *mean += slope * pull / row.deviation);
        }
        Ok(Self { means, radius, typical_s })
    }

    /// The values of s at a block of points, and the logarithms of their weights.
    #[inline(always)]
    pub fn radii<S: Simd>(
        &self,
        simd: S,
        points: &Points,
        block: usize,
    ) -> ([Lanes<S>; BLOCK], [Lanes<S>; BLOCK]) {
        let (mut radii, mut ln_weights) = ([splat(simd, 1.0); BLOCK], [splat(simd, 0.0); BLOCK]);
        if let Some(radius) = &self.radius {
            for (k, z) in standard_normals(simd, points, block, 0).into_iter().enumerate() {
                let (s, ln_density) = radius.at(z);
                (radii[k], ln_weights[k]) = (s, (z * z).mul_add(0.5, ln_density + LN_ROOT_TWO_PI));
            }
        }
        (radii, ln_weights)
    }
}

/// A limit, and the normal about which the search takes it to vary.
struct Row<'a> {
    limit: &'a Limit,
    /// The variance of that normal, if it is one of the separated ones, and else 0.
    own: f64,
    /// The deviation of the whole limited variable.
    length: f64,
    /// That of the normal, once blurred.
    deviation: f64,
}

/// At the saddle point, each limit's pull is the mean of its normal, less the tilt, when the
/// limit is shifted by `coupling` times all the pulls.
struct Saddle<'a> {
    rows: Vec<Row<'a>>,
    /// The covariances of the limited variables, less their own normals' variances.
    coupling: DMatrix<f64>,
    pulls: DVector<f64>,
}

impl<'a> Saddle<'a> {
    fn new(Separated(levels): &'a Separated) -> Self {
        let limits = levels.iter().flat_map(|level| level.iter().enumerate());
        let rows = limits.map(|(place, limit)| {
            let length = (1.0 + dot(&limit.slopes, &limit.slopes)).sqrt();
            Row { limit, own: f64::from(place == 0), length, deviation: 1.0 }
        });
        let rows: Vec<_> = rows.collect();
        let slopes = DMatrix::from_fn(rows.len(), levels.len(), |i, j| {
            let slopes = &rows[i].limit.slopes;
            slopes.get(j).copied().unwrap_or(f64::from(j == slopes.len()))
        });
        let mut coupling = &slopes * slopes.transpose();
        rows.iter().enumerate().for_each(|(i, row)| coupling[(i, i)] -= row.own);
        let mut saddle = Self { pulls: DVector::zeros(rows.len()), rows, coupling };
        saddle.blur(0.0);
        saddle
    }

    /// Gives each limit's normal at least this share of its variable's deviation.
    fn blur(&mut self, share: f64) {
        for (row, pull) in self.rows.iter_mut().zip(self.pulls.iter_mut()) {
            let least = if row.own > 0.0 { 1.0 } else { LEAST_BLUR * row.length };
            let deviation = least.max(share * row.length);
            *pull *= deviation / row.deviation;
            row.deviation = deviation;
        }
    }

    /// The limits' laws under these pulls, and how far their means are from the pulls.
    fn residual(&self, s: f64, pulls: &DVector<f64>) -> (Vec<Truncated>, DVector<f64>) {
        let forces = DVector::from_fn(pulls.len(), |i, _| pulls[i] / self.rows[i].deviation);
        let shifts = &self.coupling * forces;
        let law = |(row, shift): (&Row, &f64)| {
            row.limit.truncated(s / row.deviation, shift / row.deviation)
        };
        let laws: Vec<_> = self.rows.iter().zip(shifts.iter()).map(law).collect();
        let residual = DVector::from_fn(pulls.len(), |i, _| laws[i].mean - pulls[i]);
        (laws, residual)
    }

    /// Finds the saddle point, and returns the derivative of its height in ln s.
    fn solve(&mut self, context: Context, s: f64) -> Result<f64> {
        if !self.newton(context, s)? {
            // Steep limits are all but kinks, so they are blurred and then sharpened by stages.
            let steepest =
                self.rows.iter().fold(1.0 / LEAST_BLUR, |most, row| most.max(row.length));
            self.pulls.fill(0.0);
            for stage in 0..=steepest.log2().ceil() as i32 {
                self.blur(0.5f64.powi(stage));
                self.newton(context, s)?;
            }
        }
        let rates = self.rows.iter().zip(self.residual(s, &self.pulls).0).map(|(row, law)| {
            let scaled = |x: f64| (s * x / row.deviation).clamp(-FAR, FAR);
            let [lower, upper, width] =
                [row.limit.lower, row.limit.upper, row.limit.width].map(scaled);
            match width < 1e-3 {
                true => 1.0 - lower * law.mean,
                false => upper * law.ends[1] - lower * law.ends[0],
            }
        });
        Ok(rates.sum())
    }

    /// Whether Newton's method gets there.
    fn newton(&mut self, context: Context, s: f64) -> Result<bool> {
        let (mut laws, mut residual) = self.residual(s, &self.pulls);
        let rows = &self.rows;
        let coupling =
            |i: usize, j: usize| self.coupling[(i, j)] / (rows[i].deviation * rows[j].deviation);
        'search: for _ in 0..25 {
            context.check()?;
            let reach = |i: usize| rows[i].length / rows[i].deviation;
            let is_met = |i: usize| {
                residual[i].abs() * reach(i) < 0.01 + 1e-10 * (self.pulls[i] * reach(i)).abs()
            };
            if (0..rows.len()).all(is_met) {
                return Ok(true);
            }
            // Limits that are far from binding follow their residuals, and need no equation.
            let weight = |i: usize| 1.0 - laws[i].variance;
            let (active, idle): (Vec<_>, Vec<_>) =
                (0..rows.len()).partition(|&i| weight(i) * reach(i).powi(2) > 1e-4);
            let jacobian = DMatrix::from_fn(active.len(), active.len(), |i, j| {
                weight(active[i]) * coupling(active[i], active[j]) + f64::from(i == j)
            });
            let wanted = DVector::from_fn(active.len(), |i, _| {
                let shift: f64 = idle.iter().map(|&j| coupling(active[i], j) * residual[j]).sum();
                residual[active[i]] - weight(active[i]) * shift
            });
            let mut step = residual.clone();
            if !active.is_empty() {
                let Some(solved) = jacobian.lu().solve(&wanted) else { break };
                active.iter().zip(solved.iter()).for_each(|(&i, &value)| step[i] = value);
            }
            for _ in 0..12 {
                let pulls = &self.pulls + &step;
                let (new_laws, new_residual) = self.residual(s, &pulls);
                if new_residual.norm() < residual.norm() {
                    (self.pulls, laws, residual) = (pulls, new_laws, new_residual);
                    continue 'search;
                }
                step /= 2.0;
            }
            break;
        }
        Ok(false)
    }
}
