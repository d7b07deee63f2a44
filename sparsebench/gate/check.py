"""The gate from end to end: install two commits, measure them, and judge."""

import re
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory
from typing import Any

import pandas as pd
from asv.util import load_json
from filelock import FileLock, Timeout

from sparsebench.gate.installation import install
from sparsebench.gate.judge import judge, measure_of, read_thresholds
from sparsebench.gate.process import Process, Side
from sparsebench.gate.repository import Repository
from sparsebench.gate.sampling import Say, call_once, processes, sample_until_decided


def check_commits(base: str, head: str, pattern: str, rounds: int, say: Say) -> pd.DataFrame:
    """Judge two commits of the repository around the current folder.

    BASE's suite runs on both, on problems that BASE generated, so HEAD can change neither the data nor a
    measure. HEAD's own suite only says which benchmarks are new or gone, unless BASE has none.
    """
    try:
        selected = re.compile(pattern).search
    except re.error as error:
        raise ValueError(f"--bench {pattern!r} is not a regular expression: {error}.") from error
    repository = Repository.around(Path.cwd())
    thresholds = read_thresholds(repository.root / "pyproject.toml")
    with TemporaryDirectory() as scratch:
        commits, configurations = _find_suites(repository, base, head, Path(scratch))
        if head == "HEAD" and repository.has_uncommitted_changes():
            say("Uncommitted changes are not measured.")
        judged_by = next(iter(configurations))
        if judged_by == "head":
            say("BASE has no benchmarks, so HEAD's run on both.")

        with _only_gate_in(repository.root):
            say(f"Installing BASE, {commits['base'][:8]}, and HEAD, {commits['head'][:8]}")
            with ThreadPoolExecutor(2) as pool:
                jobs = {
                    side: pool.submit(install, repository.root, configurations[judged_by], commit, side, Path(scratch))
                    for side, commit in commits.items()
                }
            installed = {side: job.result() for side, job in jobs.items()}
            suites = {side: Path(installed[side].checkout, _suite(own)) for side, own in configurations.items()}
            before, after = (Side(side, installed[side], suites[judged_by], Path(scratch)) for side in commits)

            say("Running each benchmark once")
            with processes(before, after, say) as (on_base, on_head):
                at_head = list(on_head.benchmarks())
                names = list(filter(selected, dict.fromkeys([*on_base.benchmarks(), *at_head])))
                for name in names:
                    measure_of(name)  # refuses what it could not judge, before any work
                once = call_once(on_base, on_head, names)
            if "head" not in suites:
                at_head = []
            elif judged_by == "base" and _sources(suites["head"]) != _sources(suites["base"]):
                with closing(Process(replace(after, suite=suites["head"]), say)) as own:
                    at_head = list(own.benchmarks())
            measured = sample_until_decided(before, after, once, thresholds, rounds, say)
    skipped = set(names) - set(once)
    return judge(measured, set(filter(selected, at_head)) - skipped, thresholds)


def _find_suites(
    repository: Repository, base: str, head: str, scratch: Path
) -> tuple[dict[str, str], dict[str, dict[str, Any]]]:
    """Each side's commit, and asv's configuration on each side that has benchmarks for the gate."""
    initialised = (repository.root / "asv.conf.json").exists()
    advice = "Run `sparsebench init MODULE:CLASS`, and commit what it writes."
    if not initialised and repository.read(head, "asv.conf.json") is None:
        raise ValueError(f"This repository has no benchmarks. {advice}")
    commits = {"base": repository.commit(base), "head": repository.commit(head)}
    found = {side: _configuration(repository, commit, scratch) for side, commit in commits.items()}
    configurations = {side: configuration for side, configuration in found.items() if configuration}
    if not configurations:
        raise ValueError(f"Neither commit has an asv.conf.json, with a gate.py among its benchmarks. {advice}")
    return commits, configurations


def _configuration(repository: Repository, commit: str, scratch: Path) -> dict[str, Any] | None:
    text = repository.read(commit, "asv.conf.json")
    if text is None:
        return None
    (scratch / "asv.conf.json").write_text(text, encoding="utf-8")
    try:
        configuration = load_json(str(scratch / "asv.conf.json"), js_comments=True)
    except ValueError as error:
        raise ValueError(f"The asv.conf.json of {commit[:8]} is not valid: {error}") from error
    return None if repository.read(commit, str(_suite(configuration) / "gate.py")) is None else configuration


def _suite(configuration: dict[str, Any]) -> PurePosixPath:
    return PurePosixPath(configuration.get("benchmark_dir", "benchmarks"))


def _sources(suite: Path) -> list[bytes]:
    return [path.read_bytes() for path in sorted(suite.rglob("*.py"))]


@contextmanager
def _only_gate_in(root: Path) -> Iterator[None]:
    """A second gate would install other commits under the first."""
    (root / ".asv" / "gate").mkdir(parents=True, exist_ok=True)
    try:
        with FileLock(root / ".asv" / "gate" / "lock", timeout=0):
            yield
    except Timeout as error:
        raise ValueError("Another `sparsebench check` is running in this repository.") from error
