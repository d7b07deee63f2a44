"""Ratios to the best converged peer, with their uncertainty.

Rows have a `case`, a `solver` and a `status`. Rows of one case with the same `seed` and `fold` share a problem.
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import stats

from sparsebench.harness.measure import Row
from sparsebench.harness.summary import SCORED
from sparsebench.harness.uncertainty import half_interval
from sparsebench.harness.wording import show
from sparsebench.studies.study import Claim


class Ratio(NamedTuple):
    """A ratio and its 95% interval, which one measurement does not have."""

    ratio: float
    low: float = np.nan
    high: float = np.nan

    def in_words(self) -> str:
        """A peer's time over ours, to stand before the peer's name.

        Examples
        --------
        >>> Ratio(57.6).in_words(), Ratio(0.5, 0.4, 0.6).in_words()
        ('57.6 times as fast as', '2 times as slow as')
        >>> Ratio(0.99, 0.9, 1.1).in_words()
        'level in time with'
        """
        if not 0 < self.ratio < np.inf:
            return "not timed against"
        if self.low <= 1 <= self.high:
            return "level in time with"
        if self.ratio < 1:
            return f"{figure(1 / self.ratio)} times as slow as"
        return f"{figure(self.ratio)} times as fast as"


def figure(value: float) -> str:
    """A number to stand before "times" in a sentence, even if it is missing."""
    return show(value) or "an unmeasured number of"


def _with_interval(ratio: float, log_deviations: pd.Series) -> Ratio:
    if len(log_deviations) < 2:
        return Ratio(ratio)
    half = half_interval(log_deviations.sem(), len(log_deviations) - 1)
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


def mean_of_cases(cases: pd.DataFrame) -> Ratio:
    """The geometric mean of the `ratio` of a few chosen cases, with an interval from each one's `low` and `high`.

    That the cases differ is no uncertainty, and counting it as one would hide a real miss.
    """
    ratio = mean_ratio(cases["ratio"]).ratio
    if np.isnan(ratio):
        return Ratio(ratio)
    half = np.linalg.norm(np.log(cases["high"] / cases["low"]) / 2) / len(cases)
    return Ratio(ratio, ratio * np.exp(-half), ratio * np.exp(half))


def timing_ratio(ratio: float, *timings: Row | pd.Series) -> Ratio:
    """A ratio of two median times, with Welch's interval if both have their `seconds_se` and `repeats`."""
    seconds, errors, repeats = (
        np.array([timing.get(column, np.nan) for timing in timings], float)
        for column in ("seconds", "seconds_se", "repeats")
    )
    variances = (errors / seconds) ** 2
    if not variances.sum() > 0:
        return Ratio(ratio)
    freedom = variances.sum() ** 2 / (variances**2 / (repeats - 1)).sum()
    half = stats.t.ppf(0.975, freedom) * np.sqrt(variances.sum())
    return Ratio(ratio, ratio * np.exp(-half), ratio * np.exp(half))


def least(ratios: Iterable[Ratio]) -> Ratio:
    """The least ratio and its interval. It is missing if any ratio is.

    The interval ends no higher than any other's, so that a noisy case cannot hide a clear miss in a steady one.
    """
    table = pd.DataFrame(list(ratios), columns=Ratio._fields, dtype=float)
    if table.empty or table["ratio"].isna().any():
        return Ratio(np.nan)
    worst = Ratio(*table.loc[table["ratio"].idxmin()])
    return worst if np.isnan(worst.high) else worst._replace(high=table["high"].min())


def least_of_cases(cases: pd.DataFrame) -> Ratio:
    """As `least`, of a table with a `ratio`, `low` and `high` for each case."""
    return least(Ratio(*case) for case in cases[list(Ratio._fields)].to_numpy())


def converged_times(rows: pd.DataFrame) -> pd.DataFrame:
    """The rows, with no time for a run that did not converge."""
    return rows.assign(seconds=rows["seconds"].where(rows["status"] == "ok"))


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
    """As `over_best`, with the fastest peer's time over ours. On one problem, repeated timings give the interval."""
    times = over_best(rows, ours, peers, "seconds")
    for case, peer, ratio in times.loc[times["low"].isna(), ["peer", "ratio"]].itertuples():
        pair = rows[(rows["case"] == case) & rows["solver"].isin([ours, peer])]
        if peer and len(pair) == 2:
            times.loc[case, list(Ratio._fields)] = list(timing_ratio(ratio, pair.iloc[0], pair.iloc[1]))
    return times.assign(ratio=1 / times["ratio"], low=1 / times["high"], high=1 / times["low"])


def missing_peers(rows: pd.DataFrame, peers: Sequence[str]) -> str:
    """The names of those that were skipped or failed on any of these rows."""
    return ", ".join(rows.loc[rows["solver"].isin(peers) & ~rows["status"].isin(SCORED), "solver"].unique())


def peers_that_ran(rows: pd.DataFrame, peers: Sequence[str]) -> str:
    """The names of the peers that converged on any of these rows, and of any that are missing."""
    ran = ", ".join(rows.loc[rows["solver"].isin(peers) & (rows["status"] == "ok"), "solver"].unique()) or "none"
    missing = missing_peers(rows, peers)
    return f"{ran}; without {missing}" if missing else ran


def unless_missing(claim: Claim, rows: pd.DataFrame, peers: Sequence[str]) -> Claim:
    """A speed claim, or one that fails for want of a measurement if a peer that might have won is missing."""
    if missing := missing_peers(rows, peers):
        statement = f"{claim.statement}. Not measured without {missing}"
        return claim._replace(measured=np.nan, statement=statement, interval=(np.nan, np.nan), comparison="")
    return claim


def left_out(rows: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """A table of the runs that were skipped, failed or did not converge, with the reasons, if there are any."""
    groups = rows[rows["status"] != "ok"].groupby(["solver", "status"], sort=False)["case"]
    table = groups.agg(runs="size", cases="nunique", first_case="first").reset_index()
    return {"incomplete runs": table} if len(table) else {}
