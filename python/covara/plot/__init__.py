"""Figures, on Matplotlib. Each function draws on `ax`, or on a new figure, and returns the axes."""

try:
    import matplotlib  # noqa: F401
    import networkx  # noqa: F401
except ImportError as error:
    raise ImportError(
        "covara.plot needs matplotlib and networkx: pip install 'covara[plot]'"
    ) from error

# Threads can deadlock if one enters a package by a private module, so the packages come first.
from .. import inference  # noqa: F401
from ._components import biplot, scree
from ._ellipse import ellipse
from ._graphs import graph, lasso_path
from ._laws import null, qq
from ._power import power

__all__ = ["biplot", "ellipse", "graph", "lasso_path", "null", "power", "qq", "scree"]
