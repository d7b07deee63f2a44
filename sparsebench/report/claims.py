"""Stored claims, in words."""

import math
from collections import Counter
from typing import Any, NamedTuple

import pandas as pd

from sparsebench.report.tables import show

# A claim that was stored without a kind has the last.
HEADINGS = {
    "paper": "The papers' claims",
    "accuracy": "Our accuracy targets",
    "speed": "Our speed targets",
    "": "Claims",
}
_OF_A_TARGET = {"holds": "met", "fails": "missed"}
_BESIDE_A_COMPARISON = {"fails": ", target missed", "level": ", within noise of the target"}
_PLURALS = {"holds": "hold", "fails": "fail"}


class Worded(NamedTuple):
    """A claim for people."""

    verdict: str  # as stored
    outcome: str  # the verdict, in the words of its kind
    label: str  # the outcome, or how a timing compares with the peer's
    name: str
    evidence: str  # the measurement and the band
    statement: str


def band_in_words(low: float, high: float) -> str:
    """Such as "at least 2".

    Examples
    --------
    >>> band_in_words(-math.inf, 0.17), band_in_words(200, 330), band_in_words(0, 0)
    ('at most 0.17', 'from 200 to 330', 'exactly 0')
    """
    if math.isinf(low):
        return "any finite value" if math.isinf(high) else f"at most {show(high)}"
    if math.isinf(high):
        return f"at least {show(low)}"
    return f"exactly {show(low)}" if low == high else f"from {show(low)} to {show(high)}"


def _word(claim: dict[Any, Any]) -> Worded:
    verdict, is_target = claim["verdict"], claim["kind"] in ("accuracy", "speed")
    outcome = _OF_A_TARGET.get(verdict, verdict) if is_target else verdict
    label = claim["comparison"] or outcome
    if label != outcome:
        label += _BESIDE_A_COMPARISON.get(verdict, "")

    measured = f"Measured {show(claim['measured'])}" if math.isfinite(claim["measured"]) else "No measurement"
    if pd.notna(claim["interval_low"]):
        measured += f" (95% interval {show(claim['interval_low'])} to {show(claim['interval_high'])})"
    band = "to refute it takes" if verdict == "refuted" else "the target is" if is_target else "it needs"
    evidence = f"{measured}; {band} {band_in_words(claim['low'], claim['high'])}."
    return Worded(verdict, outcome, label, show(claim["claim"]), evidence, show(claim["statement"]))


def by_kind(claims: pd.DataFrame) -> dict[str, list[Worded]]:
    """The claims under their headings."""
    claims = claims.reindex(columns=claims.columns.union(["kind", "comparison", "interval_low", "interval_high"]))
    records = claims.astype({"kind": object, "comparison": object}).fillna({"kind": "", "comparison": ""})
    groups = {title: records[records["kind"] == kind].to_dict("records") for kind, title in HEADINGS.items()}
    return {title: list(map(_word, group)) for title, group in groups.items() if group}


def tally(claims: list[Worded]) -> str:
    """Such as "9 hold, 1 fails"."""
    counts = Counter(claim.outcome for claim in claims).most_common()
    return ", ".join(f"{count} {word if count == 1 else _PLURALS.get(word, word)}" for word, count in counts)
