"""Reading arguments: numbers, arrays, seeds, frames and the names of variables."""
