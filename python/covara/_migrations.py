"""Loading what earlier releases stored. No other module knows of their layouts."""

import json
import sys
from collections.abc import Callable
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any, TypeAlias

import numpy as np

from . import _pickles

_State: TypeAlias = dict[str, Any]

#: The pickles of 0.1.0 and 0.2.0 name these modules, whether or not they still exist.
_NAMED_MODULES = {"covara._data", "covara._errors"} | {
    f"covara.{package}._{module}"
    for package, modules in {
        "_data": "moments rows samples",
        "distributions": "elliptical gaussian gaussian_results geometry student support "
        "univariate vector wishart",
        "graphical": "ar1 complete deviance fit graph lasso path select sparse",
        "inference": "approximations calibration checks correlations fitted manova max_mean "
        "means regions result tails",
        "linalg": "blocks eigen",
        "nulls": "covariance eigenvalues graph manova quadratic",
        "simulation": "identity result",
        "spectral": "asymptotics cca counting pca perturbation principal sample_spectrum "
        "sparse_pca",
    }.items()
    for module in modules.split()
}

# Whatever has another name or subject than it was stored under.
_pickles.ALIASES |= {
    "data.Data": "samples.Data",
    "data.Moments": "samples.Moments",
    "data.Rows": "samples.Rows",
    "distributions._Subspace": "migrations._Subspace",
    "graphical.CliqueTree": "graphs.CliqueTree",
    "graphical.Graph": "graphs.Graph",
    "spectral.Centring": "spectral.Centering",
}
#: The same, for a name that several modules of one subject had.
_NAMESAKES = {("covara.inference._max_mean", "_member"): "inference._law_of_data_set"}


def _add_ranks(state: _State) -> None:
    """Until 0.2.0, both sides of a `spectral.CCA` had full rank."""
    state.setdefault("x_rank", state["p"])
    state.setdefault("y_rank", state["q"])


def _upgrade_moments(state: _State) -> None:
    """0.1.0 noted which part came in single precision."""
    if (single := state.pop("_single", None)) is not None:
        state["_epsilons"] = tuple(
            2.0 ** (-23 if single == own else -52) for own in ("rows", "cov")
        )
    # A sample's tolerance is a cache. A population, with its endless n, was given one.
    if state["n"] < 2**64:
        state.pop("rtol", None)


def _upgrade_geometry(state: _State) -> None:
    """0.1.0 kept the matrix as it was given, and until 0.2.0 a root had no noise."""
    if "raw" in state:
        old, raw = state.copy(), np.asarray(state["raw"], float)
        state.clear()
        state |= {name: old[name] for name in ("center", "names", "rtol", "batch_shape")}
        state |= {
            "matrix": raw / 2 + raw.mT / 2,
            "p": raw.shape[-1],
            "matrix_batch": raw.shape[:-2],
        }
        state |= {"root": old["_root"], "slack": old["slack"] if np.ndim(old["slack"]) else None}
        if "_factored" in old:
            state |= {"factor": old["_factored"][0], "rank": old["_factored"][1][()]}
    if state.get("root") is not None and "noise" not in state and "factor" not in state:
        state["noise"] = np.sqrt(state["rtol"] * np.square(state["root"]).sum(axis=-1))


def _upgrade_regression(state: _State) -> None:
    """0.1.0 kept the centers of targets and predictors apart; 0.2.0 the slopes too."""
    if means := state.pop("_means", None):
        center = np.concatenate(means, axis=-1)
        state["_center_and_given"] = center, list(range(means[0].shape[-1], center.shape[-1]))
    if line := state.pop("_line", None):
        state["_center_and_given"] = line[::2]


class _Subspace:
    """Stands in for a cache inside 0.1.0's singular laws."""

    def __new__(cls, *_: object) -> "_Subspace":
        return super().__new__(cls)


def _respell_centering(state: _State) -> None:
    if "_centring" in state:
        state["_centering"] = state.pop("_centring")


#: For a class's key, what brings the attributes of an older object up to date, in place. It sees
#: the objects of every version, and those of subclasses.
_UPGRADES: dict[str, Callable[[_State], None]] = {
    "distributions.GaussianRegression": _upgrade_regression,
    "distributions.Geometry": _upgrade_geometry,
    "samples.Moments": _upgrade_moments,
    "spectral.CCA": _add_ranks,
    "spectral.Components": _respell_centering,
}


def _upgrade_on_load(kind: Any, upgrade: Callable[[_State], None]) -> None:
    ordinary = getattr(kind, "__setstate__", None)

    def set_state(self: object, state: _State) -> None:
        upgrade(state)
        if ordinary:
            ordinary(self, state)
        else:
            vars(self).update(state)

    kind.__setstate__ = set_state


def _admit_old_pickles(module: ModuleType) -> None:
    """Upgrade the objects of `module` as they load, and let it answer for names that left it."""
    for key, kind in _pickles.definitions(module).items():
        if key in _UPGRADES:
            _upgrade_on_load(kind, _UPGRADES[key])

    def successor(name: str) -> object:
        key = _NAMESAKES.get((module.__name__, name)) or _pickles.key_of(module.__name__, name)
        if name.startswith("__") or (found := _pickles.find(key)) is None:
            raise AttributeError(f"module {module.__name__!r} has no attribute {name!r}")
        return found

    if module.__name__ in _NAMED_MODULES:
        vars(module)["__getattr__"] = successor


class _RemovedModules:
    """The last finder. It supplies an empty module for each named one that is gone."""

    def find_spec(self, name: str, *_: object) -> ModuleSpec | None:
        return ModuleSpec(name, self, is_package=True) if name in _NAMED_MODULES else None  # type: ignore[arg-type]

    def create_module(self, _: ModuleSpec) -> None:
        return None

    def exec_module(self, _: ModuleType) -> None:
        return None


sys.meta_path.append(_RemovedModules())
_pickles.for_every_module(_admit_old_pickles)


def upgrade_run_file(arrays: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    """The arrays of a saved run of format 1, as format 2 has them."""
    _check_run_file(arrays)
    seed = arrays["seed"].item()
    run = {name: arrays[name].item() for name in ("seed", "subject", "stream_version")}
    run |= {"fingerprint": None, "name": None, "key": "None", "cell": ""}
    request = arrays["request"].tolist()
    header = {"kind": "Simulation", "seed": seed, "request": request, "runs": [run]}
    upgraded = {f"0/{name}": array for name, array in arrays.items()}
    return upgraded | {"header": np.frombuffer(json.dumps(header).encode(), np.uint8)}


@np.errstate(all="ignore")
def _check_run_file(arrays: dict[str, np.ndarray]) -> None:
    """Format 1 has no checksum, but its bins, exact counts, sums and sample check each other."""
    values, counts, sample = arrays["values"], arrays["counts"], arrays["sample"]
    # Each bin lies between the values of its two neighbours.
    below = np.concatenate([[0, 0], counts, [0]]).astype(np.int64).cumsum()
    points, exact = arrays["points"], arrays["point_counts"].cumsum()
    checks = [
        below[values.searchsorted(points)] <= exact[:-1:2],
        exact[1::2] <= below[np.minimum(values.searchsorted(points, "right") + 2, len(below) - 1)],
        np.sort(sample).searchsorted(values) <= below[2:-1],
        arrays["request"][0] < arrays["request"][1],
    ]
    if len(values) > 2 and np.isfinite(values).all():
        digits = arrays["sums"][: len(arrays["sums"]) // 2].tolist()
        mean = sum(digit << 32 * k for k, digit in enumerate(digits)) / (int(below[-1]) << 1074)
        shares = counts / below[-1]
        # The outermost bins hold one value each, so they need no neighbour beyond.
        least, most = shares @ np.r_[values[0], values[:-1]], shares @ np.r_[values[1:], values[-1]]
        slack = 1e-9 * (shares @ np.abs(values)) + (most - least)
        checks.append(not (mean < least - slack or mean > most + slack))
    if not all(np.all(check) for check in checks):
        raise ValueError("its counts contradict each other")
