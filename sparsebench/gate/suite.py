"""One commit's benchmark suite, copied to a scratch folder and run there by asv."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

from asv.util import load_json

from sparsebench.harness.asv_results import read_benchmarks, read_results

# glibc adapts to a process's history when it hands memory back, and the page faults that follow can slow
# the same code by a quarter. These fix its thresholds.
_STEADY_ALLOCATOR = {"MALLOC_MMAP_THRESHOLD_": str(2**25), "MALLOC_TRIM_THRESHOLD_": str(2**30)}
_GATE = "gate."  # benchmarks/gate.py is the subset that the gate runs


def git(folder: Path, *arguments: str) -> str:
    """The output of a git command; a ValueError with its message if it fails."""
    done = subprocess.run(["git", "-C", folder, *arguments], capture_output=True, text=True, check=False)
    if done.returncode:
        raise ValueError(f"git {' '.join(arguments)}: {done.stderr.strip()}")
    return done.stdout.strip()


def _name(benchmark: str, params: str) -> str:
    """What asv matches `--bench` against."""
    return f"{benchmark}({params})" if params else benchmark


class Suite:
    """Only the environments, under the repository's `.asv/`, are shared with the user's own asv runs."""

    def __init__(self, root: Path, commit: str, folder: Path, pattern: str, pinned_by: str) -> None:
        self._folder, self._pattern = folder, re.compile(pattern)
        (folder / "problems").mkdir(parents=True)
        git(root, "archive", "--output", str(folder / "suite.tar"), commit, "benchmarks")
        shutil.unpack_archive(folder / "suite.tar", folder, filter="data")
        configuration = folder / "asv.conf.json"
        configuration.write_text(git(root, "show", f"{pinned_by}:asv.conf.json"), encoding="utf-8")
        places = {"repo": str(root), "env_dir": str(root / ".asv/env"), "results_dir": "results"}
        configuration.write_text(json.dumps(load_json(str(configuration), js_comments=True) | places))
        (folder / "machine.json").write_text(json.dumps({"version": 1, "gate": {"machine": "gate"}}))

    def _run(self, commit: str, side: str, patterns: list[str]) -> list[str]:
        """Run asv. Returns the names of all the gate's selected benchmarks at that commit."""
        results = self._folder / "results"
        shutil.rmtree(results, ignore_errors=True)
        command = [sys.executable, "-m", "sparsebench.gate.launch", "run", f"{commit}^!", "--machine", "gate"]
        command += ["--no-pull", "--record-samples", "--show-stderr", *(f"--bench={p}" for p in patterns)]
        variables = {"SPARSEBENCH_PROBLEMS": str(self._folder / "problems"), "SPARSEBENCH_SIDE": side}
        done = subprocess.run(
            command,
            cwd=self._folder,
            env=os.environ | variables | _STEADY_ALLOCATOR,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            check=False,
        )
        discovered = (results / "benchmarks.json").exists()
        if done.returncode == 2 or not discovered:
            print(done.stdout, file=sys.stderr)  # it holds the tracebacks
        if not discovered:
            raise ValueError(f"asv could not build {commit[:8]} or load the benchmarks on it; its output is above.")
        names = (_name(*benchmark) for benchmark in read_benchmarks(results))
        return [name for name in names if name.startswith(_GATE) and self._pattern.search(name)]

    def discover(self, commit: str) -> list[str]:
        """The names of the selected benchmarks, with the package at `commit`."""
        return self._run(commit, "head", ["just-discover"])

    def measure(self, commit: str, side: str, only: list[str] | None = None) -> dict[str, float]:
        """The value of each selected benchmark, or of `only` those; NaN if it failed. A time is its least sample."""
        exact = [f"^{re.escape(name)}$" for name in only or []]
        names = self._run(commit, side, exact or [f"^(?={re.escape(_GATE)}).*?(?:{self._pattern.pattern})"])
        rows = read_results(self._folder / "results")
        values = {_name(row.benchmark, row.params): row.fastest for row in rows.itertuples()}
        return {name: values.get(name, float("nan")) for name in only or names}
