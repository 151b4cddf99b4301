//! Bidiagonal matrices B with independent ingredients, whose B Bᵀ has the spectrum of a Wishart
//! or MANOVA matrix.
//!
//! The squared entries z_0, z_1, ... alternate between the diagonal and the line beside it. With s
//! roots, let N_i be χ² with s + a, s - 1, s + a - 1, s - 2, ... degrees of freedom.
//!
//! - Wishart (Dumitriu and Edelman): z_i = N_i.
//! - H (E + H)⁻¹ (Edelman and Sutton): z_i = (1 - y_i-1) y_i, with y_i = N_i / (N_i + D_i).
//! - E⁻¹ H: z_i = (1 + y_i-1) y_i, with y_i = N_i / χ²(b + 1 + i). This is the previous model
//!   continued to negative roots. It gives θ / (1 - θ) without forming 1 - θ.

use super::Variates;
use crate::Result;
use crate::simd::*;

/// Whose roots the matrix has. `b` is the error degrees of freedom less the dimension.
#[derive(Debug, Clone, Copy)]
pub(super) enum Ensemble {
    Wishart,
    Share { b: u64 },
    Ratio { b: u64 },
}

#[derive(Debug, Clone, Copy)]
pub(super) struct Bidiagonal {
    ensemble: Ensemble,
    /// How many roots are not zero.
    pub order: usize,
    a: u64,
}

impl Bidiagonal {
    /// For a Wishart or hypothesis matrix of dimension `p` with `df` degrees of freedom.
    pub fn new(ensemble: Ensemble, p: u64, df: u64) -> Self {
        Self { ensemble, order: p.min(df) as usize, a: p.abs_diff(df) }
    }

    /// How many entries can be nonzero.
    pub fn entries(self) -> usize {
        2 * self.order - 1
    }

    /// Draws the squares of entry number `index`. Call it for each in order, with the same two
    /// rows of `room`.
    #[simd]
    fn draw_entry<S: Simd>(
        self,
        variates: &mut Variates<S>,
        index: usize,
        room: &mut [Lanes<S>],
        squares: &mut [Lanes<S>],
    ) -> Result<()> {
        let width = squares.len();
        let (carried, room) = room.split_at_mut(width);
        let other = &mut room[..width];
        if index == 0 {
            carried.fill(splat(variates.token(), 1.0));
        }
        let (k, on_diagonal) = ((self.order - index.div_ceil(2)) as u64, index.is_multiple_of(2));
        variates.chi_square((if on_diagonal { k + self.a } else { k }) as f64, squares)?;
        match self.ensemble {
            Ensemble::Wishart => {}
            Ensemble::Share { b } => {
                let df = if on_diagonal { b + k } else { self.a + b + 1 + k };
                variates.chi_square(df as f64, other)?;
                for i in 0..width {
                    let inverse = (squares[i] + other[i]).recip();
                    squares[i] *= inverse * carried[i];
                    carried[i] = other[i] * inverse;
                }
            }
            Ensemble::Ratio { b } => {
                variates.chi_square((b + 1 + index as u64) as f64, other)?;
                for i in 0..width {
                    let ratio = squares[i] / other[i];
                    squares[i] = ratio * carried[i];
                    carried[i] = ratio + 1.0;
                }
            }
        }
        Ok(())
    }

    /// Draws sums of the roots. Needs three rows of `room`.
    #[simd]
    pub fn draw_traces<S: Simd>(
        self,
        variates: &mut Variates<S>,
        room: &mut [Lanes<S>],
        traces: &mut [Lanes<S>],
    ) -> Result<()> {
        let (squares, room) = room.split_at_mut(traces.len());
        self.draw_entry(variates, 0, room, traces)?;
        for index in 1..self.entries() {
            self.draw_entry(variates, index, room, squares)?;
            for (trace, square) in traces.iter_mut().zip(&*squares) {
                *trace += *square;
            }
        }
        Ok(())
    }

    /// Draws `width` matrices, each as its squared entries and a closing zero. They are stored in
    /// `room`, which needs three rows more than that.
    #[simd]
    pub fn draw_matrices<'r, S: Simd>(
        self,
        variates: &mut Variates<S>,
        room: &'r mut [Lanes<S>],
        width: usize,
    ) -> Result<&'r mut [[Lanes<S>; 2]]> {
        let len = 2 * self.order;
        let (matrices, room) = room.split_at_mut(len * width);
        let (squares, room) = room.split_at_mut(width);
        for index in 0..len {
            if index < self.entries() {
                self.draw_entry(variates, index, room, squares)?;
            } else {
                squares.fill(splat(variates.token(), 0.0));
            }
            for (matrix, square) in matrices.chunks_exact_mut(len).zip(&*squares) {
                matrix[index] = *square;
            }
        }
        Ok(matrices.as_chunks_mut().0)
    }
}
