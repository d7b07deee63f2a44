"""The gate from end to end: measure, judge, and measure suspected slowdowns again."""

import re
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

from sparsebench.gate.judge import judge, read_thresholds
from sparsebench.gate.suite import Suite, git

_SECOND_LOOKS = 3


def check_commits(base: str, head: str, pattern: str, say: Callable[[str], None]) -> pd.DataFrame:
    """Judge two commits of the repository around the current folder.

    BASE's suite runs on both, on problems that BASE generated, so HEAD can change neither the data nor a
    measure. HEAD's own suite only says which benchmarks are new or gone.
    """
    try:
        re.compile(f"(?:{pattern})")
    except re.error as error:
        raise ValueError(f"--bench {pattern!r} is not a regular expression: {error}.") from error
    root = Path(git(Path.cwd(), "rev-parse", "--show-toplevel"))
    thresholds = read_thresholds(root / "pyproject.toml")
    commits = {"base": _commit(root, base), "head": _commit(root, head)}
    if head == "HEAD" and git(root, "--no-optional-locks", "status", "--porcelain", "--untracked-files=no"):
        say("Uncommitted changes are not measured.")
    with TemporaryDirectory() as scratch:
        suite, values = Suite(root, commits["base"], Path(scratch, "base"), pattern, commits["base"]), {}
        for side, commit in commits.items():
            say(f"Measuring {side.upper()}, {commit[:8]}")
            values[side] = suite.measure(commit, side)
        at_head = list(values["head"])
        if len({git(root, "rev-parse", f"{commit}:benchmarks") for commit in commits.values()}) > 1:
            own = Suite(root, commits["head"], Path(scratch, "head"), pattern, commits["base"])
            at_head = own.discover(commits["head"])

        for look in range(_SECOND_LOOKS + 1):
            table = judge(values["base"], values["head"], at_head, thresholds)
            suspects = table.query("verdict == 'regression' and measure == 'time'")["benchmark"].tolist()
            if not suspects or look == _SECOND_LOOKS:
                break
            say(f"Measuring {len(suspects)} suspected slowdown(s) again")
            for side in ("base", "head") if look % 2 else ("head", "base"):  # the first is already installed
                # A machine's pace drifts, so only values taken side by side are compared.
                values[side] |= suite.measure(commits[side], side, suspects)
    return table


def _commit(root: Path, name: str) -> str:
    try:
        return git(root, "rev-parse", "--verify", "--end-of-options", f"{name}^{{commit}}")
    except ValueError as error:
        raise ValueError(f"{name!r} is not a commit here. A shallow clone may have to fetch it first.") from error
