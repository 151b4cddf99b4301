"""Each module of the Rust core uses only those that lib.rs declares before it."""

import re
from pathlib import Path

import pytest

SOURCE = Path(__file__).parents[2] / "rust" / "core" / "src"
MODULES = re.findall(r"^(?:pub )?mod (\w+);", (SOURCE / "lib.rs").read_text("utf-8"), re.MULTILINE)


def modules_used(code: str) -> set[str]:
    """The names that follow `crate::`, alone or in braces. Comments and re-exports are no uses."""
    code = re.sub(r"//.*|pub use [^;]*;", "", code)
    paths = re.findall(r"\bcrate::(\w+|\{[^;]*\})", code)
    return {name for path in paths for name in re.findall(r"(?<![:\w])\w+", path)}


def test_uses_are_found() -> None:
    code = "use crate::{a::x, b};\nlet y = crate::c::d(); // crate::e"
    assert modules_used(code) == {"a", "b", "c"}


def test_every_module_is_declared() -> None:
    assert {path.stem for path in SOURCE.iterdir()} == {*MODULES, "lib"}


@pytest.mark.parametrize("module", MODULES)
def test_no_module_uses_a_later_one(module: str) -> None:
    later = set(MODULES[MODULES.index(module) + 1 :])
    files = [*SOURCE.glob(f"{module}.rs"), *SOURCE.glob(f"{module}/**/*.rs")]
    upward = {
        f"{file.relative_to(SOURCE)} uses {name}"
        for file in files
        for name in modules_used(file.read_text("utf-8")) & later
    }
    assert not upward
