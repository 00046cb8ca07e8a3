import re
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

NOTEBOOKS = sorted((Path(__file__).parents[1] / "notebooks").glob("*.ipynb"))
each_notebook = pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)


def outputs(notebook):
    return [output for cell in notebook.cells for output in cell.get("outputs", [])]


def pictures(notebook):
    return sum("image/png" in output.get("data", {}) for output in outputs(notebook))


def noise(notebook):
    return [output for output in outputs(notebook) if output.get("name") == "stderr"]


def test_the_notebooks_are_found():
    assert len(NOTEBOOKS) >= 5


@each_notebook
def test_it_is_stored_executed_small_and_clean(path):
    notebook = nbformat.read(path, as_version=4)
    counts = [cell.execution_count for cell in notebook.cells if cell.cell_type == "code"]
    assert counts == list(range(1, len(counts) + 1))
    assert pictures(notebook)
    assert not noise(notebook)
    assert path.stat().st_size < 400_000
    assert not re.search(r"site-packages|\.py:\d", path.read_text(encoding="utf-8"))


@each_notebook
def test_it_runs_without_warnings_and_draws_its_pictures(path, tmp_path, monkeypatch):
    monkeypatch.delenv("MPLBACKEND", raising=False)  # The kernel then draws into the notebook.
    notebook = nbformat.read(path, as_version=4)
    stored = pictures(notebook)
    NotebookClient(notebook, timeout=900, resources={"metadata": {"path": tmp_path}}).execute()
    assert pictures(notebook) == stored
    assert not [output for output in noise(notebook) if "Warning" in output.text]
