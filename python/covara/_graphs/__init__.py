"""Undirected graphs on variables. `covara.graphical` offers them to users."""
