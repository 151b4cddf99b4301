//! A smooth function, by cubic interpolation on an even grid.

use crate::Result;
use crate::simd::*;

pub struct Curve {
    start: f64,
    step: f64,
    values: Vec<f64>,
}

impl Curve {
    /// From `function` at so many points within `reach` of `center`. It is constant beyond them.
    pub fn new(
        center: f64,
        reach: f64,
        count: usize,
        function: impl FnOnce(Vec<f64>) -> Result<Vec<f64>>,
    ) -> Result<Self> {
        let (start, step) = (center - reach, 2.0 * reach / (count - 1) as f64);
        let values = function((0..count).map(|index| start + step * index as f64).collect())?;
        Ok(Self { start, step, values })
    }

    #[inline(always)]
    pub fn at<S: Simd>(&self, x: Lanes<S>) -> Lanes<S> {
        let place =
            ((x - self.start) * self.step.recip()).max(1.0).min(self.values.len() as f64 - 3.0);
        let (cell, mut near) = (place.floor(), [[0.0; LANES]; 4]);
        for (lane, cell) in cell.to_array().into_iter().enumerate() {
            let values = &self.values[(cell as usize).max(1) - 1..][..4];
            for offset in 0..4 {
                near[offset][lane] = values[offset];
            }
        }
        let (before, left) =
            (Lanes::load_array(x.simd, near[0]), Lanes::load_array(x.simd, near[1]));
        let (right, after) =
            (Lanes::load_array(x.simd, near[2]), Lanes::load_array(x.simd, near[3]));
        // Everett's formula.
        let (ahead, behind) = (place - cell, cell - place + 1.0);
        let bends = (before - left - left + right) * (behind + 1.0)
            + (left - right - right + after) * (ahead + 1.0);
        left * behind + right * ahead - bends * ahead * behind * (1.0 / 6.0)
    }
}
