"""Ratios to the best converged peer, with their uncertainty.

Rows have a `case`, a `solver` and a `status`. Rows of one case with the same `seed` and `fold` share a problem.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import stats

from sparsebench.harness.summary import SCORED
from sparsebench.studies.study import Claim


class Ratio(NamedTuple):
    """A ratio and its 95% interval, which one measurement does not have."""

    ratio: float
    low: float = np.nan
    high: float = np.nan


def _with_interval(ratio: float, log_deviations: pd.Series) -> Ratio:
    if len(log_deviations) < 2:
        return Ratio(ratio)
    half = stats.t.ppf(0.975, len(log_deviations) - 1) * log_deviations.sem()
    return Ratio(ratio, ratio * np.exp(-half), ratio * np.exp(half))


def paired_ratio(ours: pd.Series, theirs: pd.Series) -> Ratio:
    """The ratio of the totals, since an error can be exactly zero. The interval is by the delta method."""
    if ours.isna().any():
        return Ratio(np.nan)
    if not theirs.any():
        return Ratio(np.inf if ours.any() else 1.0)
    if not ours.any():
        return Ratio(0.0)
    return _with_interval(ours.sum() / theirs.sum(), ours / ours.mean() - theirs / theirs.mean())


def mean_ratio(ratios: pd.Series) -> Ratio:
    """The geometric mean. It is missing if any ratio is."""
    if ratios.empty or not ratios.between(0, np.inf, inclusive="neither").all():
        return Ratio(ratios.iloc[0] if len(ratios) == 1 else np.nan)
    logs = np.log(ratios.astype(float))
    return _with_interval(float(np.exp(logs.mean())), logs)


def over_best(rows: pd.DataFrame, ours: str, peers: Sequence[str], measure: str) -> pd.DataFrame:
    """For each case, our `measure` over that of the `peer` that it looks worst beside, with `low` and `high`.

    A peer counts on the problems where it converged. We count on all of them, and a failure of ours leaves no ratio.
    """
    problem = [key for key in ("seed", "fold") if key in rows]
    standings = {}
    for case, runs in rows.groupby("case", sort=False):
        runs = runs.set_index(problem)
        own, converged = runs.loc[runs["solver"] == ours, measure], runs[runs["status"] == "ok"]
        ratios = {
            peer: paired_ratio(own.reindex(theirs.index), theirs)
            for peer, theirs in converged[converged["solver"].isin(peers)].groupby("solver")[measure]
        }
        if ratios and own.notna().all():
            best = max(ratios, key=lambda peer: ratios[peer].ratio)
            standings[case] = (best, *ratios[best])
        else:
            standings[case] = ("", *Ratio(np.nan))
    return pd.DataFrame.from_dict(standings, orient="index", columns=["peer", *Ratio._fields]).rename_axis("case")


def speed_over_fastest(rows: pd.DataFrame, ours: str, peers: Sequence[str]) -> pd.DataFrame:
    """As `over_best`, with the fastest peer's time over ours."""
    times = over_best(rows, ours, peers, "seconds")
    return times.assign(ratio=1 / times["ratio"], low=1 / times["high"], high=1 / times["low"])


def missing_peers(rows: pd.DataFrame, peers: Sequence[str]) -> str:
    """The names of those that were skipped or failed on any of these rows."""
    return ", ".join(rows.loc[rows["solver"].isin(peers) & ~rows["status"].isin(SCORED), "solver"].unique())


def unless_missing(claim: Claim, rows: pd.DataFrame, peers: Sequence[str]) -> Claim:
    """The claim, or one that fails for want of a measurement if a peer that might have won is missing."""
    if missing := missing_peers(rows, peers):
        return claim._replace(measured=np.nan, statement=f"{claim.statement}. Not measured without {missing}")
    return claim


def left_out(rows: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """A table of the runs that were skipped, failed or did not converge, with the reasons, if there are any."""
    groups = rows[rows["status"] != "ok"].groupby(["solver", "status"], sort=False)["case"]
    table = groups.agg(runs="size", cases="nunique", first_case="first").reset_index()
    return {"incomplete runs": table} if len(table) else {}
