"""Loading what earlier releases stored. No other module knows of their layouts."""

import importlib
import json
import sys
from collections.abc import Callable
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

import numpy as np

#: Modules that 0.1.0 and 0.2.0 named in pickles, and where their classes are now.
_MOVED = {
    "covara._data": "covara._samples",
    "covara._data._moments": "covara._samples._moments",
    "covara._data._rows": "covara._samples._rows",
    "covara._data._samples": "covara._samples._data",
    "covara.graphical._graph": "covara._graphs._graph",
    "covara.graphical._sparse": "covara._graphs._sparse",
    "covara.graphical._deviance": "covara.graphical._fit",
    "covara.spectral._principal": "covara.spectral._axes",
}
#: Classes of those modules that have a new name too.
_RENAMED = {"Centring": "Centering"}


def _add_ranks(state: dict[str, Any]) -> None:
    """Until 0.2.0, both sides of a `spectral.CCA` had full rank."""
    state.setdefault("x_rank", state["p"])
    state.setdefault("y_rank", state["q"])


def _upgrade_moments(state: dict[str, Any]) -> None:
    """0.1.0 noted which part came in single precision."""
    if (single := state.pop("_single", None)) is not None:
        state["_epsilons"] = tuple(
            2.0 ** (-23 if single == own else -52) for own in ("rows", "cov")
        )
    # A sample's tolerance is a cache. A population, with its endless n, was given one.
    if state["n"] < 2**64:
        state.pop("rtol", None)


def _upgrade_geometry(state: dict[str, Any]) -> None:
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


def _upgrade_regression(state: dict[str, Any]) -> None:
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


def _respell_centering(state: dict[str, Any]) -> None:
    if "_centring" in state:
        state["_centering"] = state.pop("_centring")


#: For a class's name, what brings a pickled object's attributes up to date, in place.
UPGRADES: dict[str, Callable[[dict[str, Any]], None]] = {
    "CCA": _add_ranks,
    "GaussianRegression": _upgrade_regression,
    "Geometry": _upgrade_geometry,
    "Moments": _upgrade_moments,
    "Components": _respell_centering,
}


class _MovedModules:
    """Imports a module that has moved as a view of its successor."""

    def find_spec(self, name: str, *_: Any) -> ModuleSpec | None:
        return ModuleSpec(name, self, is_package=True) if name in _MOVED else None  # type: ignore[arg-type]

    def create_module(self, _: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        successor = importlib.import_module(_MOVED[module.__name__])

        def look_up(name: str) -> object:
            return getattr(successor, _RENAMED.get(name, name))

        vars(module)["__getattr__"] = look_up


sys.meta_path.append(_MovedModules())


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
