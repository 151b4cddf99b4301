//! Gaussian vectors, and the elliptical ones that are scale mixtures of them: center + m L z.

use std::sync::{Mutex, PoisonError};

use crate::blas::triangles::{Gathered, RUN, Triangles, are_large_and_mixed, multiply_spaced};
use crate::error::require;
use crate::parallel::lock;
use crate::random::{ChiSquare, ChiSquareSampler, NORMALS_AT_ONCE, Span, Stream, draw_in_blocks};
use crate::simd::*;
use crate::stack::Stack;
use crate::{Context, Error, Result, Seed};

/// The law of the mixing variable m.
#[derive(Clone, Copy)]
pub enum Radial<'a> {
    /// 1.
    Gaussian,
    /// √(df / χ²(df)), with these degrees of freedom.
    Student(&'a Stack<'a>),
    /// These numbers, one for each vector that is drawn.
    Scaled(&'a [f64]),
    /// These radii over ‖z‖, where z has as many entries as the law's rank, which is given second.
    Sphere(&'a [f64], &'a Stack<'a>),
}

/// A stack of elliptical laws. All its stacks have been broadcast together.
pub struct Elliptical<'a> {
    /// The centers.
    pub center: &'a Stack<'a>,
    /// The factors L, as [`factor_and_rank`](crate::dense::factor_and_rank) gives them.
    pub factor: &'a Stack<'a>,
    /// Whether `factor` holds L⁻¹ in place of L.
    pub inverted: bool,
    /// The law of the mixing variable.
    pub radial: Radial<'a>,
}

struct Work<'a, S: Simd> {
    centers: Gathered<'a, S>,
    triangles: Triangles<'a, S>,
    /// The degrees of freedom or the ranks.
    parameters: Option<Gathered<'a, S>>,
    sampler: Option<Box<ChiSquareSampler<S>>>,
    laws: Vec<ChiSquare<S>>,
    /// For each group of a batch: its normals, and its multipliers.
    normals: Buffer<S>,
    multipliers: Buffer<S>,
    staging: Vec<f64>,
    /// If set, the normals are written as they are, and each one's multiplier goes here.
    deferred: Option<&'a Mutex<Vec<f64>>>,
}

impl Elliptical<'_> {
    /// Fills `out` with the draws from number `start` on. A draw is one vector from each law.
    pub fn sample(&self, context: Context, seed: Seed, start: u64, out: &mut [f64]) -> Result<()> {
        let p = self.factor.rows;
        require!(self.center.rows == p, "the center must have {p} variables");
        if let Radial::Scaled(given) | Radial::Sphere(given, _) = self.radial {
            require!(given.len() * p == out.len(), "each vector needs one radius");
        }
        let first = start.checked_mul(self.factor.len() as u64);
        require!(first.is_some(), "start is too large: the draws must end before number 2**64");
        let first = first.unwrap_or_default();
        // The random numbers of a batch are made together, and stay in the nearest cache.
        let batch = RUN * (32 / p.max(1)).max(1);
        let block = batch * (16_384 / (batch * p.max(1))).max(1);
        // Neighbours with different large factors share nothing, so the factors come afterwards.
        let deferred = (!self.inverted && are_large_and_mixed(self.factor))
            .then(|| filled(out.len() / p, 0.0).map(Mutex::new))
            .transpose()?;
        let share = if deferred.is_some() { 0 } else { out.len() / p.max(1) / context.threads() };
        with_simd!(simd => draw_in_blocks(
            context,
            (block, p),
            first,
            out,
            || self.work(simd, (batch, share), deferred.as_ref()),
            |work, span| {
                let stream = Stream::new(simd, seed, span.block);
                self.draw(stream, work, span.block * block as u64, first, span)
            },
        ))?;
        let Some(multipliers) = deferred else { return Ok(()) };
        let multipliers = multipliers.into_inner().unwrap_or_else(PoisonError::into_inner);
        self.transform(context, &multipliers, out)
    }

    /// Turns whole draws of normals into the laws' vectors, each law taking many draws at once.
    fn transform(&self, context: Context, multipliers: &[f64], out: &mut [f64]) -> Result<()> {
        let (p, laws) = (self.factor.rows, self.factor.len());
        let length = (2 * RUN * laws).min(multipliers.len().div_ceil(context.threads())).max(1);
        let tasks = out.chunks_mut(length * p).zip(multipliers.chunks(length)).enumerate();
        with_simd!(simd => context.fold(
            tasks,
            || Ok((filled(p, splat(simd, 0.0))?, filled(p, 0.0)?)),
            |(panel, center), (task, (out, multipliers))| {
                for first in 0..laws.min(multipliers.len()) {
                    if first % (1 + 65_536 / (p * p)) == 0 {
                        context.check()?;
                    }
                    let (law, vectors) = ((task * length + first) % laws, &mut out[first * p..]);
                    let factor = self.factor.as_slice(law);
                    let factor = factor.ok_or_else(|| Error::Invalid("unaligned".into()))?;
                    multiply_spaced(simd, factor, panel, vectors, laws * p);
                    self.center.read(law, center);
                    let multipliers = multipliers[first..].iter().step_by(laws);
                    simd.vectorize(#[inline(always)] || {
                        for (vector, multiplier) in vectors.chunks_mut(laws * p).zip(multipliers) {
                            for (entry, center) in vector.iter_mut().zip(&*center) {
                                *entry = *entry * multiplier + center;
                            }
                        }
                    });
                }
                Ok(())
            },
        ).map(drop))
    }

    fn work<'w, S: Simd>(
        &'w self,
        simd: S,
        (batch, share): (usize, usize),
        deferred: Option<&'w Mutex<Vec<f64>>>,
    ) -> Result<Work<'w, S>> {
        let mut multipliers = Buffer::zeros(simd, batch / LANES)?;
        flatten_mut(&mut multipliers).fill(1.0);
        Ok(Work {
            deferred,
            centers: Gathered::new(simd, self.center, share)?,
            triangles: Triangles::new(simd, self.factor, share)?,
            parameters: match self.radial {
                Radial::Student(stack) | Radial::Sphere(_, stack) => {
                    Some(Gathered::new(simd, stack, share)?)
                }
                _ => None,
            },
            sampler: None,
            laws: Vec::new(),
            normals: Buffer::zeros(simd, batch / LANES * self.factor.rows)?,
            multipliers,
            staging: Vec::new(),
        })
    }

    /// One block, whose first vector has number `origin`. The call's first has number `first`.
    #[simd]
    fn draw<S: Simd>(
        &self,
        mut stream: Stream<S>,
        work: &mut Work<S>,
        origin: u64,
        first: u64,
        Span { skip, out, .. }: Span,
    ) -> Result<()> {
        let (simd, p, batch) = (stream.token(), self.factor.rows, work.multipliers.len() * LANES);
        let (law, end) = ((origin % self.factor.len() as u64) as usize, skip + out.len() / p);
        for start in (0..end).step_by(batch) {
            let (wanted, whole) = ((end - start).div_ceil(LANES) * p, work.normals.len());
            // The stream must pass the normals of the whole batch only if χ² variates follow them.
            let passed = match self.radial {
                Radial::Student(_) => whole,
                _ => whole.min(wanted.next_multiple_of(NORMALS_AT_ONCE)),
            };
            stream.fill_some_normal(&mut work.normals[..passed], wanted);
            let place = origin.wrapping_add(start as u64).wrapping_sub(first) as usize;
            self.draw_multipliers(&mut stream, work, law + start, place);
            let runs = work.normals.chunks_exact_mut(RUN / LANES * p);
            for (top, run) in (start..end).step_by(RUN).zip(runs) {
                if top + RUN <= skip {
                    continue;
                }
                if let Some(deferred) = work.deferred {
                    let mut kept = lock(deferred);
                    for index in top.max(skip) - start..end.min(top + RUN) - start {
                        kept[place.wrapping_add(index)] = flatten(&work.multipliers)[index];
                    }
                } else {
                    let vectors = (law + top, RUN.min(end - top));
                    work.triangles.apply(simd, self.inverted, vectors, run)?;
                }
                for (index, group) in (top..end).step_by(LANES).zip(run.chunks_exact_mut(p)) {
                    if work.deferred.is_none() {
                        let multiplier = work.multipliers[(index - start) / LANES];
                        let centers = work.centers.at(simd, law + index);
                        for (entry, &center) in group.iter_mut().zip(centers) {
                            *entry = entry.mul_add(multiplier, center);
                        }
                    }
                    let last = end.min(index + LANES);
                    if index >= skip {
                        scatter_all(simd, group, &mut out[(index - skip) * p..(last - skip) * p]);
                    } else if last > skip {
                        work.staging.resize(LANES * p, 0.0);
                        scatter_all(simd, group, &mut work.staging);
                        let wanted = &work.staging[(skip - index) * p..(last - index) * p];
                        out[..wanted.len()].copy_from_slice(wanted);
                    }
                }
            }
        }
        Ok(())
    }

    /// For the batch that starts at law number `law`, and at `place` among the given radii.
    #[simd]
    fn draw_multipliers<S: Simd>(
        &self,
        stream: &mut Stream<S>,
        work: &mut Work<S>,
        law: usize,
        place: usize,
    ) {
        let (simd, Work { parameters, multipliers, laws, sampler, normals, .. }) =
            (stream.token(), work);
        if let Radial::Scaled(given) | Radial::Sphere(given, _) = self.radial {
            for (index, value) in flatten_mut(multipliers).iter_mut().enumerate() {
                *value = given.get(place.wrapping_add(index)).copied().unwrap_or(0.0);
            }
        }
        let Some(parameters) = parameters else { return };
        if let Radial::Student(df) = self.radial {
            if laws.is_empty() || !df.is_constant() {
                laws.clear();
                for group in 0..if df.is_constant() { 1 } else { multipliers.len() } {
                    laws.push(ChiSquare::new(parameters.at(simd, law + group * LANES)[0]));
                }
            }
            let sampler = sampler.get_or_insert_with(|| Box::new(ChiSquareSampler::new(simd)));
            sampler.fill_roots(stream, laws, multipliers);
        }
        let groups = multipliers.iter_mut().zip(normals.chunks_exact(self.factor.rows));
        for (group, (multiplier, normals)) in groups.enumerate() {
            let parameter = parameters.at(simd, law + group * LANES)[0];
            let quotient = if let Radial::Student(_) = self.radial {
                parameter.sqrt() / *multiplier
            } else {
                let mut sum = splat(simd, f64::MIN_POSITIVE);
                for (j, &normal) in normals.iter().enumerate() {
                    sum = parameter.simd_gt(j as f64).select(normal.mul_add(normal, sum), sum);
                }
                *multiplier / sum.sqrt()
            };
            // Infinity would turn a constant variable into NaN.
            *multiplier = quotient.min(f64::MAX);
        }
    }
}
