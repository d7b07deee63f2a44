"""The disk cache, and what an import loads. Most cases need a new process."""

import os
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import numba
import numpy as np

import sparsebench
from sparsebench.kernels import passes

PROBE = """
import numpy as np
from sparsebench.kernels.gradients import GramLoss, evaluate
value = evaluate(GramLoss(np.eye(1), np.zeros(1), 0.0), np.ones(1), np.empty(1))
print(value, sum(evaluate.stats.cache_hits.values()))
"""


def python(code, folder=None, **environment):
    inherited = {name: value for name, value in os.environ.items() if name != "NUMBA_CACHE_DIR"}
    command = [sys.executable, "-c", code]
    return subprocess.check_output(command, cwd=folder, env=inherited | environment, text=True, timeout=300).split()


SMALL_KERNEL = """
from sparsebench.kernels.jit import kernel
from sparsebench.kernels.vectors import dot
@kernel
def square(a):
    return dot(a, a)
"""
SMALL_PROBE = """
import numpy as np
from sparsebench.kernels.small import square
print(square(np.ones(1)), sum(square.stats.cache_hits.values()))
"""


def copy_package(folder):
    """Returns the copy's folder of kernels, which has one more that is quick to compile."""
    shutil.copytree(
        Path(sparsebench.__file__).parent, folder / "sparsebench", ignore=shutil.ignore_patterns("__pycache__")
    )
    kernels = folder / "sparsebench" / "kernels"
    (kernels / "small.py").write_text(SMALL_KERNEL)
    return kernels


def test_the_cache_is_used_and_notices_an_edit_in_another_file(tmp_path):
    vectors = copy_package(tmp_path) / "vectors.py"
    assert python(SMALL_PROBE, tmp_path) == ["1.0", "0"]
    assert python(SMALL_PROBE, tmp_path) == ["1.0", "1"]
    vectors.write_text(vectors.read_text().replace("total += a[i] * b[i]", "total += 2 * a[i] * b[i]"))
    assert python(SMALL_PROBE, tmp_path) == ["2.0", "0"]


def test_crossed_cache_files_are_never_run_and_are_mended(tmp_path, monkeypatch):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))

    def run():
        """A corner of the copy from each memory order, and the cache hits, of a kernel that is defined anew."""
        copy_square, corners = runpy.run_path(passes.__file__, run_name=passes.__name__)["copy_square"], []
        for order in "CF":
            out = np.empty((2, 2))
            copy_square(np.array([[1.0, 2.0], [3.0, 4.0]], order=order), np.arange(2), out)
            corners.append(out[0, 1])
        return corners, sum(copy_square.stats.cache_hits.values())

    assert run() == ([2, 2], 0)
    for_c, for_fortran = sorted(tmp_path.rglob("*.nbc"))
    for_c.write_bytes(for_fortran.read_bytes())  # as when two processes both take the first number
    for_fortran.write_bytes(for_fortran.read_bytes()[:100])
    assert run() == ([2, 2], 0)
    assert run() == ([2, 2], 2)


def test_a_rule_from_outside_is_never_stale_and_leaves_the_cache_readable(tmp_path):
    rule = """
from typing import NamedTuple
import numpy as np
from sparsebench.kernels.gradients import evaluate
class Loss(NamedTuple):
    value: float
    def gradient(self, w, g):
        return 1 * self.value
print(evaluate(Loss(5.0), np.ones(1), np.empty(1)))
"""
    cache = {"NUMBA_CACHE_DIR": str(tmp_path / "cache"), "PYTHONDONTWRITEBYTECODE": "1"}
    (tmp_path / "mine.py").write_text(rule)
    assert python("import mine", tmp_path, **cache) == ["5.0"]
    (tmp_path / "mine.py").unlink()
    (tmp_path / "edited.py").write_text(rule.replace("1 *", "2 *"))
    then_edited = "import importlib, os; os.rename('edited.py', 'mine.py'); importlib.invalidate_caches(); import mine"
    assert python(PROBE + then_edited, tmp_path, **cache) == ["1.0", "0", "10.0"]


def test_a_long_fit_stops_on_ctrl_c():
    code = """
import os, signal, threading
from sparsebench import HadamardGD, make_problem
problem, model = make_problem(200, 500, 3), HadamardGD(max_iter=1, early_stopping=False, engine="dense")
model.fit(problem.X, problem.y)
threading.Timer(0.2, os.kill, (os.getpid(), signal.SIGINT)).start()
signal.signal(signal.SIGINT, signal.default_int_handler)
try:
    model.set_params(max_iter=10**12).fit(problem.X, problem.y)
except KeyboardInterrupt:
    print("stopped")
"""
    assert python(code) == ["stopped"]


def test_it_runs_where_no_cache_can_be_written(tmp_path):
    blocked = copy_package(tmp_path) / "__pycache__"
    blocked.write_text("a file, so that no folder can be made here")
    assert python(SMALL_PROBE, tmp_path, HOME=str(blocked), XDG_CACHE_HOME=str(blocked)) == ["1.0", "0"]


def test_imports_are_lazy():
    loaded = "import sys; print(*{'numba', 'seaborn', 'matplotlib'} & set(sys.modules))"
    code = f"import sparsebench.cli; {loaded}; print('then'); from sparsebench import HadamardGDCV; {loaded}"
    assert python(code) == ["then", "numba"]
