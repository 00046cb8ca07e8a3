import shutil

import pytest

from fixtures import errands


@pytest.fixture
def study(tmp_path):
    """A copy of the saved problem, free to be changed."""
    return shutil.copytree(errands.FOLDER, tmp_path / "study")
