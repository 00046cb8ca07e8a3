"""The manual is run, and held to the code."""

import functools
import inspect
import re
import shutil
from pathlib import Path

import matplotlib.pyplot as plt
import pytest

import askwise as aw

ROOT = Path(__file__).parents[1]
PAGES = {path: path.read_text("utf-8") for path in [ROOT / "README.md", *ROOT.glob("docs/*.md")]}
EXAMPLE = re.compile(r"^```python\n(.*?)^```\n(?:\n```text\n(.*?)^```)?", re.MULTILINE | re.DOTALL)


def each(paths):
    return pytest.mark.parametrize("path", sorted(paths), ids=lambda path: path.stem)


@each(path for path, text in PAGES.items() if EXAMPLE.search(text))
def test_the_examples_run_and_print_what_is_shown(path, tmp_path, monkeypatch, capsys):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "100")
    names = {"__name__": "__main__"}
    for code, shown in EXAMPLE.findall(PAGES[path]):
        capsys.readouterr()
        exec(compile(code, path.name, "exec"), names)
        if shown:
            assert capsys.readouterr().out.split() == shown.split()
    plt.close("all")


@each(PAGES)
def test_links_lead_somewhere(path):
    for name, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", PAGES[path]):
        target = (path.parent / name).resolve() if name else path
        assert target.exists(), name
        if anchor:
            headings = re.findall(r"^#+ (.*)", PAGES[target], re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]


def test_the_readme_lists_every_page():
    for path in ROOT.glob("docs/*.md"):
        assert f"(docs/{path.name})" in PAGES[ROOT / "README.md"]


def test_the_reference_has_every_public_name_with_its_parameters():
    rows = dict(re.findall(r"^\| `([\w.]+)` \|(.*?)\|", PAGES[ROOT / "docs/api.md"], re.MULTILINE))
    assert set(aw.__all__) <= set(rows)
    for name, listed in rows.items():
        if callable(thing := functools.reduce(getattr, name.split("."), aw)):
            parameters = [p for p in inspect.signature(thing).parameters if "args" not in p]
            assert re.findall(r"\w+", listed) == parameters, name


def test_the_architecture_page_names_every_folder_and_no_missing_file():
    named = set(re.findall(r"`([\w.]+/[\w./]*)`", PAGES[ROOT / "docs/architecture.md"]))
    assert not [name for name in named if not (ROOT / name).exists()]
    for layer in "src/askwise", "evoi", "models", "inference":
        for file in (ROOT / layer).rglob("__init__.py"):
            assert f"{file.parent.relative_to(ROOT).as_posix()}/" in named
