//! The choice of instruction set.

use std::sync::LazyLock;

use fearless_simd::{Level, Simd};

use crate::{Error, Result};

/// The instruction sets that `COVARA_SIMD` can name, narrowest first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum InstructionSet {
    /// SSE2 on x86-64, NEON on ARM64.
    Baseline,
    /// AVX2 with FMA.
    Avx2,
    /// AVX-512 as on Ice Lake, Zen 4 and later.
    Avx512,
}

impl InstructionSet {
    /// Its name in `COVARA_SIMD`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Baseline => "baseline",
            Self::Avx2 => "avx2",
            Self::Avx512 => "avx512",
        }
    }

    /// This set's level, if the CPU has it.
    fn supported(self) -> Option<Level> {
        match self {
            Self::Baseline => Some(Level::baseline()),
            #[cfg(target_arch = "x86_64")]
            Self::Avx2 => Level::new().as_avx2().map(Level::Avx2),
            #[cfg(target_arch = "x86_64")]
            Self::Avx512 => Level::new().as_avx512().map(Level::Avx512),
            #[cfg(not(target_arch = "x86_64"))]
            _ => None,
        }
    }
}

static CHOSEN: LazyLock<Result<(InstructionSet, Level)>> = LazyLock::new(|| {
    use InstructionSet::{Avx2, Avx512, Baseline};
    let cap = std::env::var("COVARA_SIMD").unwrap_or_default().trim().to_lowercase();
    [Avx512, Avx2, Baseline]
        .into_iter()
        .skip_while(|set| !cap.is_empty() && set.name() != cap)
        .find_map(|set| Some((set, set.supported()?)))
        .ok_or_else(|| {
            Error::Invalid(format!("COVARA_SIMD must be baseline, avx2 or avx512, not {cap:?}"))
        })
});

/// The widest instruction set that the CPU has and `COVARA_SIMD` allows.
pub fn instruction_set() -> Result<InstructionSet> {
    CHOSEN.clone().map(|(set, _)| set)
}

/// The level that kernels run at: that of [`instruction_set`], or the baseline if it fails.
#[inline]
pub fn level() -> Level {
    CHOSEN.as_ref().map_or(Level::baseline(), |&(_, level)| level)
}

/// Whether all the lanes fit one register, as with AVX-512.
#[inline(always)]
pub(super) const fn is_wide<S: Simd>() -> bool {
    size_of::<S::f64s>() == size_of::<super::Lanes<S>>()
}

/// Evaluates an expression with `simd` bound to the token of the chosen instruction set.
macro_rules! with_simd {
    ($simd:pat => $body:expr) => {
        fearless_simd::dispatch!($crate::simd::level(), $simd => $body)
    };
}
pub(crate) use with_simd;
