//! Minimax tilting (Botev, 2017; for t laws, Botev and L'Ecuyer, 2015).
//!
//! Each normal is drawn about the mean that makes the largest weight least. Any means leave the
//! estimate unbiased, so a search that stops early costs only points.

use nalgebra::{DMatrix, DVector};

use super::normal::{FAR, Truncated};
use super::radius::Radius;
use super::roots::root;
use super::separation::{Limit, Separated, dot};
use crate::{Context, Result};

/// A limit that has no normal of its own is given one, with this deviation, for the search.
const BLUR: f64 = 0.1;

/// How to draw.
pub struct Tilt {
    pub means: Vec<f64>,
    pub radius: Option<Radius>,
}

impl Tilt {
    /// For these degrees of freedom, and a guess at the s that matters most.
    pub fn new(context: Context, separated: &Separated, df: f64, guess: f64) -> Result<Self> {
        let mut saddle = Saddle::new(separated);
        let mut radius = None;
        if df == f64::INFINITY {
            saddle.solve(context, 1.0)?;
        } else {
            // The fall of the log of density times probability in t = ln s², over df / 2.
            let mut fall = |t: f64| Ok(t.exp_m1() - saddle.solve(context, (t / 2.0).exp())? / df);
            let spread = (2.0 / df).sqrt().min(1.0);
            let search = (2.0 * guess.ln(), spread / 2.0, 1400.0);
            let center = root(search, 0.05 * spread, &mut fall)?.clamp(-1400.0, 700.0);
            let curvature = (fall(center - spread)? - fall(center)?) / -spread;
            // A narrower law than that of s would give weights without a bound.
            radius = Some(Radius::placed(df, center, curvature.max(0.4).min(1.0).sqrt().recip()));
        }
        let mut means = vec![0.0; separated.0.len()];
        for (limit, pull) in saddle.limits.iter().zip(saddle.pulls.iter()) {
            let pushed = means.iter_mut().zip(&limit.slopes).take(limit.level);
            pushed.for_each(|(mean, slope)| *mean += slope * pull);
        }
        Ok(Self { means, radius })
    }
}

/// A limit whose slopes run over all the normals, and the number of the one that it bounds.
struct Row {
    limit: Limit,
    slopes: Vec<f64>,
    level: usize,
}

/// At the saddle point, each limit's pull is the mean of its normal, less the tilt, when the
/// limit is shifted by `coupling` times all the pulls.
struct Saddle {
    limits: Vec<Row>,
    coupling: DMatrix<f64>,
    pulls: DVector<f64>,
}

impl Saddle {
    fn new(Separated(levels): &Separated) -> Self {
        let (mut limits, mut own) = (Vec::new(), Vec::new());
        for (level, list) in levels.iter().enumerate() {
            for (place, limit) in list.iter().enumerate() {
                let mut limit = limit.clone();
                limit.slopes.push(1.0);
                if place > 0 {
                    let length = dot(&limit.slopes, &limit.slopes).sqrt();
                    limit = limit.over(BLUR * length);
                }
                own.push(if place == 0 { 1.0 } else { 0.0 });
                limits.push(Row { slopes: std::mem::take(&mut limit.slopes), limit, level });
            }
        }
        let count = limits.len();
        let slope = |row: usize, column: usize| limits[row].slopes.get(column).copied();
        let slopes = DMatrix::from_fn(count, levels.len(), |i, j| slope(i, j).unwrap_or(0.0));
        let coupling = &slopes * slopes.transpose() - DMatrix::from_diagonal(&own.into());
        Self { limits, coupling, pulls: DVector::zeros(count) }
    }

    /// The limits' laws under these pulls, and how far their means are from the pulls.
    fn residual(&self, s: f64, pulls: &DVector<f64>) -> (Vec<Truncated>, DVector<f64>) {
        let shifts = &self.coupling * pulls;
        let rows = self.limits.iter().zip(shifts.iter());
        let laws: Vec<_> = rows.map(|(row, &shift)| row.limit.truncated(s, shift)).collect();
        let residual = DVector::from_fn(pulls.len(), |i, _| laws[i].mean - pulls[i]);
        (laws, residual)
    }

    /// Newton's method. Returns the derivative of the saddle's height in ln s.
    fn solve(&mut self, context: Context, s: f64) -> Result<f64> {
        let (mut laws, mut residual) = self.residual(s, &self.pulls);
        'search: for _ in 0..60 {
            context.check()?;
            let scaled = |i: usize| residual[i].abs() * (1.0 + self.coupling[(i, i)]).sqrt();
            if (0..laws.len()).all(|i| scaled(i) < 0.01) {
                break;
            }
            // Limits that are far from binding follow their residuals, and need no equation.
            let weight = |i: usize| 1.0 - laws[i].variance;
            let binds = |&i: &usize| weight(i) * (1.0 + self.coupling[(i, i)]) > 1e-4;
            let active: Vec<_> = (0..laws.len()).filter(binds).collect();
            let jacobian = DMatrix::from_fn(active.len(), active.len(), |i, j| {
                weight(active[i]) * self.coupling[(active[i], active[j])] + f64::from(i == j)
            });
            let mut step = residual.clone();
            if !active.is_empty() {
                let Some(solved) = jacobian.lu().solve(&residual.select_rows(&active)) else {
                    break;
                };
                active.iter().zip(solved.iter()).for_each(|(&i, &value)| step[i] = value);
            }
            for _ in 0..20 {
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
        let rates = self.limits.iter().zip(laws).map(|(Row { limit, .. }, law)| {
            let [lower, upper] = [limit.lower, limit.upper].map(|x| (s * x).clamp(-FAR, FAR));
            match s * limit.width < 1e-3 {
                true => 1.0 - lower * law.mean,
                false => upper * law.ends[1] - lower * law.ends[0],
            }
        });
        Ok(rates.sum())
    }
}
