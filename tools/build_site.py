"""Build the manual and the reference as one site with Sphinx. Any warning fails the build.

Nothing is listed by hand. The manual is every page of docs/, in the order in which the README
links to them, and the reference is every name in the ``__all__`` of a public module.
"""

import importlib
import inspect
import pkgutil
import re
import shutil
import sys
from pathlib import Path
from types import ModuleType

from sphinx import addnodes
from sphinx.application import Sphinx

import covara

ROOT = Path(__file__).parents[1]
SOURCE, SITE = ROOT / "build" / "site-source", ROOT / "build" / "site"
PROJECT_PAGES = ["CHANGELOG", "CONTRIBUTING"]

SETTINGS = {
    "project": "covara",
    "release": covara.__version__,
    "extensions": [
        "myst_parser",
        "sphinx.ext.autodoc",
        "sphinx.ext.autosummary",
        "sphinx.ext.napoleon",
    ],
    "html_theme": "furo",
    "html_title": f"covara {covara.__version__}",
    "html_show_copyright": False,
    "html_copy_source": False,
    "myst_heading_anchors": 4,
    "default_role": "py:obj",
    "autodoc_typehints": "none",
    "autodoc_member_order": "groupwise",
    "autosummary_generate": False,
    "napoleon_google_docstring": False,
    "napoleon_use_ivar": True,
    "napoleon_use_rtype": False,
    "toc_object_entries_show_parents": "hide",
}

#: Methods that come from these classes are documented by their owners.
FOREIGN_BASES = "object, tuple, BaseException, BaseEstimator, _MetadataRequester, _SetOutputMixin"
MARKUP = re.compile(r"(?P<code>`+[^`]*`+)|\||(?<=[a-z])_(?!\w)")


def public_modules() -> list[ModuleType]:
    found = pkgutil.iter_modules(covara.__path__)
    names = [f"covara.{module.name}" for module in found if not module.name.startswith("_")]
    return [covara, *map(importlib.import_module, names)]


def write_reference() -> list[str]:
    """Write a page for each module and for each of its names, and return the modules' pages."""
    folder, pages, seen = SOURCE / "reference", [], set()
    folder.mkdir()
    for module in public_modules():
        path, names = module.__name__, []
        for name in sorted(getattr(module, "__all__", ()), key=str.lower):
            value = getattr(module, name)
            if callable(value) and id(value) not in seen:
                seen.add(id(value))
                names.append(name)
                (folder / f"{page_of(path, name)}.rst").write_text(entry(path, name), "utf-8")
        if names:
            (folder / f"{path}.rst").write_text(overview(path, names), "utf-8")
            pages.append(f"reference/{path}")
    return pages


def page_of(module: str, name: str) -> str:
    """`PCA` and `pca` need files whose names differ by more than case."""
    return f"{module}.{name}" + "-class" * name[0].isupper()


def entry(module: str, name: str) -> str:
    head = f"{name}\n{'=' * len(name)}\n\n.. currentmodule:: {module}\n\n"
    if inspect.isclass(getattr(sys.modules[module], name)):
        options = f"   :members:\n   :inherited-members: {FOREIGN_BASES}\n"
        return f"{head}.. autoclass:: {name}\n{options}"
    return f"{head}.. autofunction:: {name}\n"


def overview(module: str, names: list[str]) -> str:
    return "\n".join(
        [
            f"{module}\n{'=' * len(module)}\n\n.. automodule:: {module}\n",
            ".. autosummary::\n   :nosignatures:\n",
            *(f"   {name}" for name in names),
            "\n.. toctree::\n   :hidden:\n",
            *(f"   {page_of(module, name)}" for name in names),
        ]
    )


def manual_pages(readme: str) -> list[str]:
    linked = re.findall(r"\]\((docs/[\w-]+)\.md", readme.partition("\n## Manual")[2])
    others = sorted(f"docs/{path.stem}" for path in (ROOT / "docs").glob("*.md"))
    return list(dict.fromkeys(linked + others))


def write_sources() -> None:
    shutil.rmtree(SOURCE, ignore_errors=True)
    shutil.copytree(ROOT / "docs", SOURCE / "docs")
    for name in "LICENSE", *(f"{page}.md" for page in PROJECT_PAGES):
        shutil.copy(ROOT / name, SOURCE)
    index = (ROOT / "README.md").read_text("utf-8")
    parts = {"Manual": manual_pages(index), "Reference": write_reference()}
    for caption, pages in (parts | {"Project": PROJECT_PAGES}).items():
        index += "\n".join(["\n```{toctree}", ":hidden:", f":caption: {caption}", *pages, "```\n"])
    (SOURCE / "index.md").write_text(index, "utf-8")


def keep_formulas_plain(_app, _kind, _name, _value, _options, lines: list[str]) -> None:
    """Escape the bars of |x| and the end of mean_, which reStructuredText takes for markup."""
    in_example = False
    for number, line in enumerate(lines):
        in_example = line.lstrip().startswith(">>>") or (in_example and bool(line.strip()))
        if not in_example:
            lines[number] = MARKUP.sub(lambda match: match["code"] or "\\" + match[0], line)


def unlink_types(_app, tree) -> None:
    """Sphinx would link each word of a type, such as the p of a shape, to any name like it."""
    for link in list(tree.findall(addnodes.pending_xref)):
        if link.get("refspecific") and link.get("reftype") == "class":
            link.replace_self(link.children)


def main() -> int:
    write_sources()
    shutil.rmtree(SITE, ignore_errors=True)
    site = Sphinx(
        SOURCE, None, SITE, SOURCE / ".doctrees", "html", SETTINGS, status=None, warningiserror=True
    )
    site.connect("autodoc-process-docstring", keep_formulas_plain)
    site.connect("doctree-read", unlink_types)
    site.build()
    print(SITE / "index.html" if site.statuscode == 0 else "The warnings above fail the build.")
    return site.statuscode


if __name__ == "__main__":
    sys.exit(main())
