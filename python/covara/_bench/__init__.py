"""The benchmarks of ``covara bench``. The repository's larger suite builds on the same ones."""
