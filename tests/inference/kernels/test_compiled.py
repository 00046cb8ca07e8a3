import errno
import runpy

import numba
import pytest
from numba.core import caching

from askwise.inference.kernels import compiled

SOURCE = """
from askwise.inference.kernels.compiled import kernel

@kernel
def double(x):
    return 2 * x
"""


@pytest.fixture
def start(tmp_path, monkeypatch):
    """Define a kernel afresh, as a new process does."""
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path / "cache"))
    (tmp_path / "doubling.py").write_text(SOURCE)
    return lambda: runpy.run_path(str(tmp_path / "doubling.py"), run_name=__name__)["double"]


def compiles(double, x=21):
    assert double(x) == 2 * x
    return not double.stats.cache_hits


def flip_a_bit(content):
    middle = len(content) // 2
    return content[:middle] + bytes([content[middle] ^ 1]) + content[middle + 1 :]


@pytest.mark.parametrize(
    ("pattern", "damage"),
    [
        ("*.nbi", lambda content: b""),
        ("*.nbi", lambda content: content[:-20]),
        ("*.nbc", lambda content: b""),
        ("*.nbc", flip_a_bit),
    ],
)
def test_a_damaged_file_is_compiled_again_and_repaired(start, tmp_path, pattern, damage):
    assert compiles(start())
    [file] = tmp_path.rglob(pattern)
    file.write_bytes(damage(file.read_bytes()))
    assert compiles(start())
    assert not compiles(start())


def test_code_for_another_signature_is_never_run(start, tmp_path):
    """Two processes that compile at once can give the same name to different files."""
    assert compiles(start(), 21)
    assert compiles(start(), 0.25)
    first, second = sorted(tmp_path.rglob("*.nbc"))
    second.write_bytes(first.read_bytes())
    assert compiles(start(), 0.25)


def test_a_change_to_a_neighbouring_file_is_noticed(start, tmp_path):
    assert compiles(start())
    (tmp_path / "neighbour.py").write_text("changed = True")
    compiled._digest.cache_clear()
    assert compiles(start())


@pytest.mark.parametrize(
    ("owner", "method"),
    [
        (caching._CacheLocator, "ensure_cache_path"),
        (caching.IndexDataCacheFile, "_open_for_write"),
    ],
    ids=["no writable folder", "full disk"],
)
def test_kernels_run_when_nothing_can_be_saved(start, tmp_path, monkeypatch, owner, method):
    def refuse(*arguments):
        raise OSError(errno.EROFS, "Read-only file system")

    monkeypatch.setattr(owner, method, refuse)
    assert compiles(start())
    assert not list(tmp_path.rglob("*.nbc"))
