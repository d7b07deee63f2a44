"""The sentences that open a study: who wins over all its problems, and by how much."""

import numpy as np
import pandas as pd

from sparsebench.harness.finding import contenders, finding_on_one_problem, standing
from sparsebench.harness.summary import by_problem, choose_baseline, problem_keys


def finding(table: pd.DataFrame) -> str:
    """From a table of solvers by problem: the most accurate, and the fastest among those. Empty if there is no race.

    Solvers are ranked by their geometric means over the problems that all of them have. One is tied with the most
    accurate if it is the best, or tied with the best, on as many of those problems.
    """
    if not {"solver", "seconds", "status"} <= set(table):
        return ""
    keys = problem_keys(table)
    problems = len(by_problem(table, keys))
    if problems == 1:
        return finding_on_one_problem(table)
    rivals, measure = contenders(table)
    shared = [part for part in by_problem(rivals, keys) if len(part) == rivals["solver"].nunique()]
    if not shared or len(shared[0]) < 2:
        return ""
    rows = pd.concat(shared)
    logs = np.log(rows[[measure, "seconds"]].clip(lower=np.finfo(float).tiny))
    means = np.exp(logs.groupby(rows["solver"], sort=False).mean())
    tied = []
    if f"{measure}_tied" in rows:
        wins = rows.groupby("solver", sort=False)[f"{measure}_tied"].sum()
        tied = list(wins.index[wins >= max(wins[means[measure].idxmin()], 1)])
    count = problems if len(shared) == problems else f"{len(shared)} of the {problems}"
    return standing(means, measure, tied, choose_baseline(rows), f"Over {count} problems, ")
