//! Graphs, and the Gaussian models on them.
