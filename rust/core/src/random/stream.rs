//! Eight xoshiro256++ generators (Blackman and Vigna), started by Philox4x64-10 (Salmon et al.).

use crate::simd::*;

/// The key of a whole run of draws.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Seed(pub u128);

/// The random bits of one block of draws.
#[derive(Clone, Copy)]
pub struct Stream<S: Simd> {
    state: [Words<S>; 4],
}

impl<S: Simd> ExtractToken for Stream<S> {
    type S = S;

    #[inline(always)]
    fn token(&self) -> S {
        self.state[0].simd
    }
}

impl<S: Simd> Stream<S> {
    /// The stream of block number `block`.
    #[inline(always)]
    pub fn new(simd: S, seed: Seed, block: u64) -> Self {
        Self::of_part(simd, seed, block, 0)
    }

    /// One of many independent streams of a block. Part 0 is [`Stream::new`].
    #[simd]
    pub fn of_part(simd: S, seed: Seed, block: u64, part: u64) -> Self {
        let mut state = [Words::splat(simd, 0); 4];
        for lane in 0..LANES {
            let words = philox(seed, [block, lane as u64, part, 0]);
            for index in 0..4 {
                state[index][lane] = words[index];
            }
        }
        Self { state }
    }

    /// 64 random bits in each lane.
    #[inline(always)]
    pub fn bits(&mut self) -> Words<S> {
        #[inline(always)]
        fn rotate<S: Simd>(words: Words<S>, by: u32) -> Words<S> {
            (words << by) | (words >> (64 - by))
        }
        let [a, b, c, d] = self.state;
        let (c, mixed) = (c ^ a, d ^ b);
        self.state = [a ^ mixed, b ^ c, c ^ (b << 17), rotate(mixed, 45)];
        rotate(a + d, 23) + a
    }

    /// Passes over `count` calls of [`Stream::bits`].
    #[inline(always)]
    pub(super) fn skip(&mut self, count: usize) {
        for _ in 0..count {
            self.bits();
        }
    }

    /// Uniform on (0, 1), on a grid of 2^-52.
    #[inline(always)]
    pub fn uniform(&mut self) -> Lanes<S> {
        between_one_and_two(self.bits()) - (1.0 - f64::EPSILON / 2.0)
    }

    /// The logarithm of a uniform that uses all 64 bits, so that it reaches down to -45.
    #[inline(always)]
    pub fn log_uniform(&mut self) -> Lanes<S> {
        math::ln(fine_uniform(self.bits()))
    }
}

/// A uniform on (0, 1] that uses all of these 64 bits.
#[inline(always)]
pub(super) fn fine_uniform<S: Simd>(bits: Words<S>) -> Lanes<S> {
    const STEP: f64 = 1.0 / (1u128 << 64) as f64;
    let count: Lanes<S> = bits.to_float();
    count.mul_add(STEP, STEP / 2.0)
}

/// The high 52 bits as a number in [1, 2).
#[inline(always)]
pub(super) fn between_one_and_two<S: Simd>(bits: Words<S>) -> Lanes<S> {
    Lanes::from_bits((bits >> 12) | 1f64.to_bits())
}

#[inline(always)]
fn philox(seed: Seed, mut counter: [u64; 4]) -> [u64; 4] {
    let mut key = [seed.0 as u64, (seed.0 >> 64) as u64];
    for _ in 0..10 {
        let first = u128::from(counter[0]) * 0xD2E7_470E_E14C_6C93;
        let second = u128::from(counter[2]) * 0xCA5A_8263_9512_1157;
        counter = [
            (second >> 64) as u64 ^ counter[1] ^ key[0],
            second as u64,
            (first >> 64) as u64 ^ counter[3] ^ key[1],
            first as u64,
        ];
        key[0] = key[0].wrapping_add(0x9E37_79B9_7F4A_7C15);
        key[1] = key[1].wrapping_add(0xBB67_AE85_84CA_A73B);
    }
    counter
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn philox_matches_its_published_vectors() {
        assert_eq!(
            philox(Seed(0), [0; 4]),
            [0x16554d9eca36314c, 0xdb20fe9d672d0fdc, 0xd7e772cee186176b, 0x7e68b68aec7ba23b]
        );
        assert_eq!(
            philox(Seed(u128::MAX), [u64::MAX; 4]),
            [0x87b092c3013fe90b, 0x438c3c67be8d0224, 0x9cc7d7c69cd777b6, 0xa09caebf594f0ba0]
        );
    }

    #[test]
    fn xoshiro_matches_its_reference_output() {
        let expected = [
            41943041,
            58720359,
            3588806011781223,
            3591011842654386,
            9228616714210784205,
            9973669472204895162,
        ];
        with_simd!(simd => {
            let mut stream = Stream { state: [1, 2, 3, 4].map(|word| Words::splat(simd, word)) };
            for word in expected {
                assert_eq!(stream.bits().to_array(), [word; LANES]);
            }
        });
    }
}
