"""Ways to make an argument odd, and the reading of what a call then does."""

import dis
import re
import warnings
from pathlib import Path

import numpy as np
from scipy import sparse

import covara
from public_calls import NAMES
from support import layouts


def _with_entry(value):
    def change(array):
        array = np.array(array, dtype=float)
        array.flat[-1:] = value
        return array

    return change


def _collinear(array):
    array = np.array(array, ndmin=2)
    array[:, -1:] = array[:, :1]
    return array


# These change what an argument means.
CHANGES = {
    "nothing": lambda a: a,
    "no rows": lambda a: np.atleast_1d(a)[:0],
    "no columns": lambda a: np.atleast_1d(a)[..., :0],
    "0 by 0": lambda a: np.zeros((0, 0)),
    "one row": lambda a: np.atleast_1d(a)[:1],
    "two rows": lambda a: np.atleast_1d(a)[:2],
    "one column": lambda a: np.atleast_1d(a)[..., :1],
    "doubled": lambda a: np.tile(a, 2),
    "flat": np.ravel,
    "transposed": np.transpose,
    "stack": lambda a: np.broadcast_to(a, (3, *np.shape(a))),
    "deep stack": lambda a: np.broadcast_to(a, (2, 1, *np.shape(a))),
    "empty stack": lambda a: np.broadcast_to(a, (0, *np.shape(a))),
    "one number": lambda a: 2,
    "zeros": lambda a: 0 * a,
    "ones": lambda a: 0 * a + 1,
    "negative": lambda a: -a,
    "fractional": lambda a: a + 0.5,
    "collinear": _collinear,
    **{
        f"times {scale}": lambda a, s=scale: a * s for scale in (1e-310, 1e-170, 1e-30, 1e30, 1e170)
    },
    **{f"holds {value}": _with_entry(value) for value in (np.nan, np.inf, -np.inf, 1.7e308, 0)},
    "huge integer": lambda a: 10**400,
    "complex": lambda a: a + 1j,
    "text": lambda a: np.asarray(a).astype(str),
    "word": lambda a: "one",
    "masked": lambda a: np.ma.masked_array(a, True),
    "ragged": lambda a: [[1, 2], [3]],
    "None": lambda a: None,
    "dict": lambda a: {},
    "dates": lambda a: np.asarray(a).astype(int).astype("datetime64[D]"),
}

DTYPES = ["i1", "u1", ">i2", "u8", "f2", "f4", "g"]
FORMS = [*layouts(np.ones(1)), *DTYPES]


def in_form(value, form):
    """The same numbers in another dtype or layout, or None if that cannot hold them."""
    if not isinstance(value, np.ndarray | int | float):
        return None
    array = np.asarray(value)
    if np.ma.isMA(value) or array.dtype.kind not in "if" or not array.size:
        return None
    if form in DTYPES:
        with np.errstate(all="ignore"):
            cast = array.astype(form)
        keeps_kind = array.dtype.kind == "f" or cast.dtype.kind in "iu"
        return cast[()] if keeps_kind and np.array_equal(cast, array) else None
    return layouts(array)[form] if array.ndim and array.dtype.kind == "f" else None


class Refusal(str):
    """The name of a documented exception."""


_DOCUMENTED = (ValueError, TypeError, MemoryError, np.linalg.LinAlgError, covara.ConvergenceError)
_PACKAGE = str(Path(covara.__file__).parent)
# How NumPy, Python and the bindings word what escapes from inside a call.
_FOREIGN = re.compile(
    r"could not|cannot reshape|zero-size|ufunc|operand|not iterable|unhashable|has no len|argmax"
    r"|can only|only (0-d|length-1|integer)|truth value|object (is not|cannot)|math domain|matmul"
    r"|inhomogeneous|invalid literal|argument must be|negative dimensions|Maximum allowed|zip\(\)"
    r"|cannot convert|empty sequence|iteration over|unsized|too big|shape mismatch"
)


def _is_deliberate(error):
    last = error.__traceback__
    while last.tb_next:
        last = last.tb_next
    code = last.tb_frame.f_code
    if "sklearn" in code.co_filename:  # The estimators leave their checks to scikit-learn.
        return True
    if isinstance(error, OverflowError):
        return False
    step = dis.opname[code.co_code[last.tb_lasti]]
    from_core = "CALL" in step and not _FOREIGN.search(str(error))
    return code.co_filename.startswith(_PACKAGE) and (step == "RAISE_VARARGS" or from_core)


def _read(produce, path, depth, found):
    try:
        value = produce()
    except (*_DOCUMENTED, AttributeError, OverflowError, NotImplementedError) as error:
        if not _is_deliberate(error):
            raise
        found[path] = Refusal(type(error).__name__)
        return
    if sparse.issparse(value):
        value = value.toarray()
    if isinstance(value, np.ndarray | np.number | float | int):
        found[path] = np.asarray(value)
    elif type(value).__module__.startswith("covara"):
        assert repr(value) and str(value)
        for name in dir(value) if depth else ():
            if name[0] != "_" and not callable(getattr(type(value), name, None)):
                _read(lambda n=name: getattr(value, n), f"{path}.{name}", depth - 1, found)


def outcome(call, arguments):
    """The arrays or refusals of a call and of its result's attributes. All else is raised."""
    found = {}
    with warnings.catch_warnings():
        warnings.simplefilter("error", RuntimeWarning)
        _read(lambda: eval(call, NAMES | arguments), "result", 1, found)
    return found


def check(call, arguments, name, change, form):
    """Change one argument, and compare the outcome with that of the same numbers in `form`."""
    with np.errstate(all="ignore"):
        odd = CHANGES[change](2 if name == "names" and change != "nothing" else arguments[name])
    kept = odd.copy() if isinstance(odd, np.ndarray) else None
    expected = outcome(call, arguments | {name: odd})
    if kept is not None:
        assert odd.tobytes() == kept.tobytes(), "the input was changed"
    # A law's distribution functions pass NaN on, as SciPy's do, and so do adjusted p-values.
    passes_nan = change == "holds nan" and re.search(
        rf"(sf|cdf|ppf|adjust_pvalues)\({name}[,)]", call
    )
    for path, value in expected.items():
        if not passes_nan and not isinstance(value, Refusal) and value.dtype.kind == "f":
            missing = np.isnan(value)
            if re.search("correlation_test|select", call) and value.ndim >= 2:
                missing = missing & ~np.eye(*value.shape[-2:], dtype=bool)
            assert not missing.any(), f"{path} holds NaN"

    # Here the type carries meaning: a float is no position, and a nested list is several labels.
    if name == "seed" or (name in ("first", "last", "labels") and change != "nothing"):
        return
    if (same := in_form(odd, form)) is None:
        return
    actual = outcome(call, arguments | {name: same})
    for path, value in expected.items():
        other = actual.get(path, actual.get("result"))
        if isinstance(value, Refusal) or isinstance(other, Refusal):
            assert type(value) is type(other), f"{path} is {other}, not {value}"
        elif value.dtype.kind in "fiub" and not path.endswith("rtol"):
            assert value.shape == other.shape, f"{path} has another shape"
            np.testing.assert_allclose(other, value, rtol=1e-7, atol=1e-9, err_msg=path)
