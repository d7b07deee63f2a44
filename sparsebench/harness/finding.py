"""What a table of solvers says, in words."""

import numpy as np
import pandas as pd

from sparsebench.harness.summary import choose_baseline, is_oracle, prediction_error
from sparsebench.harness.uncertainty import LEVEL
from sparsebench.harness.wording import heading, show, some_of


def contenders(table: pd.DataFrame) -> tuple[pd.DataFrame, str]:
    """The rows that can win, and the error that ranks them.

    That is the error of the coefficients, unless the best predictions come from a solver that has none.
    """
    table, of_predictions = table[~is_oracle(table)], prediction_error(table)
    errors = table.reindex(columns=["squared_error", of_predictions])
    known = errors["squared_error"].notna()
    unranked_winner = errors[of_predictions][~known].min() < errors[of_predictions][known].min()
    by_coefficients = known.any() and (table["solver"].duplicated().any() or not unranked_winner)
    measure = "squared_error" if by_coefficients else of_predictions
    return table[errors[measure].notna()], measure


def finding_on_one_problem(table: pd.DataFrame) -> str:
    """Who is most accurate, who is fastest among those, and by how much. Empty with fewer than two solvers."""
    rivals, measure = contenders(table)
    if len(rivals) < 2 or "seconds" not in rivals:
        return ""
    level = rivals[measure].map(show).eq(show(rivals[measure].min()))  # all that a table without tests can say
    tied = rivals["solver"][rivals.get(f"{measure}_tied", level)]
    return standing(rivals.set_index("solver"), measure, list(tied), choose_baseline(table))


def standing(figures: pd.DataFrame, measure: str, tied: list[str], baseline: str | None, scope: str = "") -> str:
    """Two sentences from each solver's error and seconds, and the names of those tied with the most accurate."""
    best = figures[measure].idxmin()
    others = [name for name in tied if name != best]
    text = f"{scope}{best} is the most accurate by {heading(measure)}"
    if others:
        winner, runner_up = figures["seconds"][[best, *others]].sort_values().index[:2]
        rival = runner_up if winner == best else best
        text += f", tied with {some_of(others)}. The fastest of these is {winner}: against {rival},"
    else:
        winner, rival = best, figures[measure].drop(best).idxmin()
        text += f". Against the next, {rival},"
    text += f" {_margins(figures, measure, winner, rival)}"
    if baseline and baseline in figures.index and baseline not in (winner, rival):
        text += f"; against {baseline}, {_margins(figures, measure, winner, baseline)}"
    return show(f"{text}.")


def _margins(figures: pd.DataFrame, measure: str, solver: str, other: str) -> str:
    pair = figures.loc[[solver, other]]
    error = _times(pair[measure], "lower error", "higher error") or "the same error"
    speed = _times(pair["seconds"], "faster", "slower")
    noise = " (within the noise)" if speed and _times_overlap(pair) else ""
    return f"it has {error} and is {speed or 'as fast'}{noise}"


def _times_overlap(pair: pd.DataFrame) -> bool:
    """Whether two solvers' times are within two standard errors of their ratio."""
    if "seconds_se" not in pair:
        return False
    return bool(np.ptp(np.log(pair["seconds"].to_numpy())) < 2 * np.hypot(*pair["seconds_se"] / pair["seconds"]))


def _times(pair: pd.Series, below: str, above: str) -> str:
    """The first against the second, as in "2.5x faster". Empty if they are the same to three figures."""
    low, high = sorted(pair)
    if low == high or (low and show(high / low) == "1"):
        return ""
    factor = f"{show(high / low)}x" if low else "far"
    return f"{factor} {below if pair.iloc[0] == low else above}"


def caption(table: pd.DataFrame) -> str:
    """What the figures of a table of solvers are."""
    present = table.dropna(axis="columns", how="all")
    parts = [_basis(table)] if "draws" in present and "seconds" in present else []
    if "baseline" in present:
        parts.append(f"Ratios are to {', or else '.join(present['baseline'].dropna().unique())}.")
    if "n_nonzero" in present:
        true = present["true_nonzero"].dropna().unique() if "true_nonzero" in present else []
        truth = f"; the truth has {show(true[0])}" if len(true) == 1 else ""
        parts.append(f"A non-zero is a coefficient above a millionth of the largest{truth}.")
    if "support_f1" in present and "precision" not in present:
        parts.append("Support F1 counts only coefficients above half the noise floor.")
    if "seconds_best" in present and is_oracle(table).any():
        parts.append("An oracle is given the truth, so it is not ranked.")
    return " ".join(parts)


def _basis(table: pd.DataFrame) -> str:
    draws, drawn = table["draws"].max(), " or ".join(table["drawn"].unique())
    if draws == 1:
        return "One draw: standard errors (±) and ties come from its test rows and repeated timings."
    count = f"{draws} {drawn}" if table["drawn"].nunique() == 1 else drawn
    scores = "test MSE of folds is" if prediction_error(table) == "test_mse" else "test scores of folds are"
    means = f" (the {scores} their mean)" if "folds" in drawn else ""
    return f"Medians of {count}{means} ± standard errors; ties are by paired t-tests at {LEVEL:.0%}."
