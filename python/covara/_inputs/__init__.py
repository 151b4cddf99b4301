"""Reading arguments: numbers, arrays, seeds, frames and the names of variables."""

import lazy_loader  # type: ignore[import-untyped,unused-ignore]

# It imports narwhals, which is slow to load and which users of arrays never need.
__getattr__ = lazy_loader.attach(__name__, ["_frame_class"])[0]
