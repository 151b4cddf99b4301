import re
from pathlib import Path

from support import run_python


def test_the_manuals_callback_from_jax():
    # It gets a process of its own, since one that has started JAX must not fork.
    page = (Path(__file__).parents[2] / "docs/backend.md").read_text(encoding="utf-8")
    run_python(re.findall(r"```python\n(import jax\n.*?)```", page, re.DOTALL)[0])
