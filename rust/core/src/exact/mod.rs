//! Exact distribution functions of the null laws.
