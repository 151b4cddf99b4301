"""Tests of covariances, and their guards against data that are not Gaussian."""
