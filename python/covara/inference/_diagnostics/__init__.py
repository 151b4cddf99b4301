"""Whether the rows are Gaussian, and which are not."""
