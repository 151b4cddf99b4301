"""The types of other libraries' objects, for annotations. Naming one imports nothing."""

from typing import TYPE_CHECKING, Any, Protocol, TypeAlias

if TYPE_CHECKING:
    import networkx
    import pandas
    import scipy

DataFrame: TypeAlias = "pandas.DataFrame"
NetworkxGraph: TypeAlias = "networkx.Graph"
SparseMatrix: TypeAlias = "scipy.sparse.sparray | scipy.sparse.spmatrix"
CsrArray: TypeAlias = "scipy.sparse.csr_array"


class ScipyLaw(Protocol):
    """A frozen SciPy distribution or a SciPy random variable. Their other methods differ."""

    def support(self) -> tuple[float, float]: ...
    def __getattr__(self, name: str) -> Any: ...
