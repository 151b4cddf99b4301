from . import data as data
from . import exact as exact
from . import graph as graph
from . import linalg as linalg
from . import nulls as nulls
from . import runtime as runtime
from . import simulation as simulation
from . import wishart as wishart
