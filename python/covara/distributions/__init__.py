"""The distributions, which the package exports at its top level."""
