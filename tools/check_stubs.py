"""Run mypy's stubtest on the hand-written stubs of the extension module."""

import sys
from types import ModuleType

from mypy import stubtest

from covara import _core

# stubtest imports each submodule by name, and PyO3's are only attributes of their parent.
for name, module in vars(_core).items():
    if isinstance(module, ModuleType):
        sys.modules[f"covara._core.{name}"] = module
        # PyO3 adds an `__all__` that the stubs would only repeat. Missing names are still found.
        del module.__all__
del _core.__all__

sys.exit(stubtest.test_stubs(stubtest.parse_options(["covara._core", *sys.argv[1:]])))
