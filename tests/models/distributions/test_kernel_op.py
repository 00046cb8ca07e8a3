import pickle
import subprocess
import sys

import numpy as np
import pytensor
import pytensor.tensor as pt
import pytest

from askwise.models.distributions.tabular import LookUp


@pytest.fixture(scope="module")
def look_up():
    table, rows, columns = pt.dmatrix(), pt.lvector(), pt.lvector()
    found = LookUp()(table.T, rows[::2], columns)
    return pytensor.function([table, rows, columns], found, mode="NUMBA")


def test_inputs_of_any_layout_and_errors_cross_the_call(look_up):
    table = np.arange(12.0).reshape(3, 4)
    table.flags.writeable = False
    assert look_up(table, [3, 9, 1, 9], [2, 0]).tolist() == [table[2, 3], table[0, 1]]
    with pytest.raises(IndexError, match="out of range"):
        look_up(table, [4], [0])


def test_the_kernel_is_not_compiled_into_the_graph():
    table, rows = pt.dmatrix(), pt.lvector()
    with pytensor.config.change_flags(numba__cache=False):
        function = pytensor.function([table, rows], LookUp()(table, rows, rows), mode="NUMBA")
        function(np.eye(2), [1])
    [code] = function.vm.jit_fn.inspect_llvm().values()
    assert "declare i32 @askwise_" in code
    assert "7look_up" not in code


def test_cached_code_finds_its_kernel_in_a_new_process(look_up):
    look_up(np.eye(2), [0], [0])
    program = """
import pickle, sys
import numpy as np
function = pickle.load(sys.stdin.buffer)
print(function(np.eye(2) + 4, [1], [1]), len(function.vm.jit_fn.stats.cache_hits))
function(np.eye(2), [2], [0])
"""
    done = subprocess.run(
        [sys.executable, "-c", program], input=pickle.dumps(look_up), capture_output=True
    )
    assert done.stdout.split() == [b"[5.]", b"1"]
    assert b"IndexError" in done.stderr
