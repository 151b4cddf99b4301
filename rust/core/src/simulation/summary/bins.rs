//! Where the draws of a summary lie: in its bins, and within them as far as its sample tells.

use crate::simulation::count_below;

/// Two draws are as good as tied if they are closer than this share of their bin.
const NEAR: f64 = 1.0 / 256.0;
/// The sample is searched for ties in this many segments.
const SEGMENTS: usize = 64;

/// Ascending closed intervals, and the number of draws in each.
///
/// The index after the last is an empty bin at infinity, so every x has a bin that reaches it.
#[derive(Debug)]
pub struct Bins {
    lows: Vec<f64>,
    highs: Vec<f64>,
    /// The draws before each bin.
    before: Vec<f64>,
}

/// One interval, the draws before it, and those in it.
#[derive(Clone, Copy)]
pub struct Bin {
    pub low: f64,
    pub high: f64,
    pub before: f64,
    pub count: f64,
}

impl Bin {
    /// How much of the width lies below `x`.
    pub fn share(self, x: f64) -> f64 {
        if self.low < x { (x - self.low) / (self.high - self.low) } else { 0.0 }
    }

    /// About how many numbers it can hold.
    pub fn floats(self) -> f64 {
        let spacing = self.low.abs().next_up() - self.low.abs();
        if self.low < self.high { (self.high - self.low) / spacing + 1.0 } else { 1.0 }
    }
}

impl Bins {
    /// No bins, and room for so many.
    pub fn with_capacity(room: usize) -> Self {
        let [lows, highs, mut before] = [(); 3].map(|()| Vec::with_capacity(room + 1));
        before.push(0.0);
        Self { lows, highs, before }
    }

    /// Adds a bin above the others, unless it is empty.
    pub fn push(&mut self, low: f64, high: f64, count: f64) {
        if count > 0.0 {
            self.extend([(low, high, count)].into_iter());
        }
    }

    /// Adds ascending bins above the others: their ends, and their counts, which are positive.
    pub fn extend(&mut self, bins: impl Iterator<Item = (f64, f64, f64)> + Clone) {
        // No draw is -0, and a bin that ended there would seem to reach 0.
        let end = |high: f64| if high.to_bits() == 1 << 63 { high.next_down() } else { high };
        let mut total = self.total();
        self.lows.extend(bins.clone().map(|bin| bin.0));
        self.highs.extend(bins.clone().map(|bin| end(bin.1)));
        self.before.extend(bins.map(move |bin| {
            total += bin.2;
            total
        }));
    }

    fn total(&self) -> f64 {
        self.before[self.lows.len()]
    }

    pub fn get(&self, index: usize) -> Bin {
        let before = self.before[index];
        match self.lows.get(index) {
            Some(&low) => {
                Bin { low, high: self.highs[index], before, count: self.before[index + 1] - before }
            }
            None => Bin { low: f64::INFINITY, high: f64::INFINITY, before, count: 0.0 },
        }
    }

    /// The first bin that reaches each `x`.
    pub fn find<const N: usize>(&self, x: [f64; N]) -> [usize; N] {
        count_below(&self.highs, x)
    }

    /// The bin with the draw of this rank, from 1.
    pub fn holding(&self, rank: f64) -> Bin {
        self.get(self.before.partition_point(|&before| before < rank) - 1)
    }

    /// How many draws are at or below `x`, if the bin that reaches it is evenly filled.
    pub fn up_to(&self, index: usize, x: f64) -> f64 {
        let bin = self.get(index);
        bin.before + if bin.high == x { bin.count } else { bin.share(x) * bin.count }
    }

    /// A bin's count at the density of the bin before it, and at that of the bin after.
    pub fn expected(&self, index: usize) -> [f64; 2] {
        let bin = self.get(index);
        [index.wrapping_sub(1), index + 1].map(|beside| {
            let known = beside < self.lows.len() && bin.low < bin.high;
            let guess = known
                .then(|| self.get(beside))
                .map(|other| other.count * ((bin.high - bin.low) / (other.high - other.low)));
            guess.filter(|guess| guess.is_finite()).unwrap_or(bin.count)
        })
    }

    /// The draws that a bin holds beyond its background, if chance cannot explain them, else 0.
    pub fn lump(&self, index: usize) -> f64 {
        let (count, [before, after]) = (self.get(index).count, self.expected(index));
        let excess = count - before.min(after);
        let plain = excess < (6.0 * (2.0 * count - excess).sqrt()).max(0.1 * count);
        if plain { 0.0 } else { excess.floor() }
    }

    /// Whether any bin has a lump.
    pub fn is_lumpy(&self) -> bool {
        // Fewer than 36 draws are never six standard errors too many.
        (0..self.lows.len()).any(|index| self.get(index).count >= 36.0 && self.lump(index) > 0.0)
    }

    /// Each bin's number, with its part of the sorted `sample`.
    fn parts<'s>(&self, mut sample: &'s [f64]) -> impl Iterator<Item = (usize, &'s [f64])> {
        self.highs.iter().enumerate().map(move |(index, high)| {
            let part;
            (part, sample) = sample.split_at(sample.iter().take_while(|&x| x <= high).count());
            (index, part)
        })
    }

    /// The same draws, with each lump placed where the sorted `sample` shows it.
    pub fn refined(&self, sample: &[f64]) -> Self {
        let mut refined = Self::with_capacity(self.lows.len());
        for (index, part) in self.parts(sample) {
            let (bin, lump) = (self.get(index), self.lump(index));
            let background = (bin.count - lump) * (sample.len() as f64 / self.total());
            let atoms = if lump > 0.0 { atoms(part, lump, background) } else { Vec::new() };
            let even = bin.count - atoms.iter().map(|(_, mass)| mass).sum::<f64>();
            let below = |x: f64| (even * bin.share(x)).round_ties_even();
            let (mut low, mut counted) = (bin.low, 0.0);
            for (value, mass) in atoms {
                refined.push(low, value.next_down(), below(value) - counted);
                low = value.next_up();
                counted = if value < bin.high { below(low) } else { even };
                refined.push(value, value, mass + counted - below(value));
            }
            refined.push(low, bin.high, even - counted);
        }
        refined
    }

    /// Whether the sorted `sample` has more near ties than evenly filled bins would give.
    pub fn hide_ties(&self, sample: &[f64]) -> bool {
        // The near ties found and expected, in each segment and then in all.
        let (mut ties, mut first) = ([[0.0; 2]; SEGMENTS + 1], 0);
        for (index, part) in self.parts(sample) {
            let bin = self.get(index);
            if part.len() > 1 && bin.low < bin.high && self.lump(index) == 0.0 {
                for (place, pair) in (first..).zip(part.windows(2)) {
                    for segment in [place * SEGMENTS / (sample.len() - 1), SEGMENTS] {
                        ties[segment][0] +=
                            f64::from(bin.share(pair[1]) - bin.share(pair[0]) < NEAR);
                        ties[segment][1] += part.len() as f64 * NEAR;
                    }
                }
            }
            first += part.len();
        }
        ties.iter().any(|&[found, expected]| found > expected + 6.0 * expected.sqrt() + 3.0)
    }
}

/// The values in a bin's `part` of the sample that its `lump` goes to, each with its draws.
fn atoms(part: &[f64], lump: f64, background: f64) -> Vec<(f64, f64)> {
    // Beside an atom, about as many single draws as the background explains are just that.
    let singles = part.chunk_by(f64::eq).filter(|run| run.len() == 1).count();
    let alone = singles as f64 <= background + 4.0 * background.sqrt() + 1.0;
    let total = (part.len() - if alone { singles } else { 0 }) as f64;
    let runs = part.chunk_by(f64::eq).filter(|run| run.len() > 1 || !alone);
    let masses = runs.map(|run| (run[0], (lump * (run.len() as f64 / total)).floor()));
    masses.filter(|&(_, mass)| mass > 0.0).collect()
}
