"""Points whitened by a stack of laws, in the order in which the kernels are fastest."""

import math

import numpy as np

from .. import _core
from .._inputs._arguments import FloatArray, RealArray

# Fewer points than this leave most of a run of lanes empty.
_FEWEST_SHARED = 16


def whiten_by_law(
    center: FloatArray, factor: FloatArray, inverted: bool, points: RealArray, squared: bool
) -> tuple[FloatArray, bool]:
    """The kernel is fastest on neighbours that share a factor, so each law takes all its points."""
    if squared and (found := _from_each_law(center, factor, inverted, points)):
        return found
    axes = max(center.ndim - 1, factor.ndim - 2)
    outer = points.ndim - 1 - axes
    if outer < 1 or len(points) < 8 or center.shape[-1] < 8:
        return _core.laws.whiten(center, factor, inverted, points, squared)
    spare, last = (None,) * outer, axes + outer
    moved = points.transpose(*range(outer, last), *range(outer), last)
    center, factor = center[..., *spare, :], factor[..., *spare, :, :]
    result, finite = _core.laws.whiten(center, factor, inverted, moved, squared)
    back = result.transpose(*range(axes, last), *range(axes), *range(last, result.ndim))
    return np.ascontiguousarray(back), finite


def _from_each_law(
    center: FloatArray, factor: FloatArray, inverted: bool, points: RealArray
) -> tuple[FloatArray, bool] | None:
    """The squared distances, if every point meets every law, as in a mixture.

    Each law's distances lie together in memory, where sums over the laws are quickest too.
    """
    own, theirs = factor.shape[:-2], points.shape[:-1]
    if math.prod(theirs) < _FEWEST_SHARED or center.shape[:-1] not in (own, ()):
        return None
    axes = max(len(own), len(theirs))
    own, theirs = (1,) * (axes - len(own)) + own, (1,) * (axes - len(theirs)) + theirs
    if any(1 not in sizes for sizes in zip(own, theirs, strict=True)):
        return None
    distances, finite = _core.laws.distances_from_each(center, factor, inverted, points)
    in_pairs = [axis + side for axis in range(axes) for side in (0, axes)]
    paired = distances.reshape(own + theirs).transpose(in_pairs)
    return paired.reshape(np.broadcast_shapes(own, theirs)), finite
