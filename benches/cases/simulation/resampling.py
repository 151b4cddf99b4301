"""Whole resampling jobs, as ``covara bench`` has them."""

from covara._bench import _jobs
from harness import benchmark

benchmark("permutation null of Box's M", [5, 9, 13], {13: 8})(_jobs.permutation)
benchmark("bootstrap of a correlation matrix", [5, 9, 13], {13: 8})(_jobs.bootstrap)
