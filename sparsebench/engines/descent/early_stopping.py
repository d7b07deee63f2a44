"""One descent that stops on held-out rows, or several that choose the stop for a descent on all rows."""

from collections.abc import Callable, Sequence
from math import ceil
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from sparsebench.common import Split
from sparsebench.engines.descent.loop import Outcome, Plan
from sparsebench.engines.descent.stop_choice import choose_stop
from sparsebench.engines.design import Design
from sparsebench.engines.folds import dealt_folds, over_folds, random_holdout
from sparsebench.kernels.descent.loop import RECORD
from sparsebench.kernels.descent.stopping import DIVERGED, EXHAUSTED, FINISHED, OVERFITTED, SCORE_TIE

Engine = Callable[[Design, Design | None, Plan], Outcome]  # `descend_dense` or `descend_watched`
Sides = Callable[[Split], tuple[Design, Design]]  # a split's training and held-out designs

_HELD_OUT = 200  # rows, whose mean squared error is known to a tenth


def default_splits(whole: Design, fraction: float, random_state: Any, groups: ArrayLike | None) -> list[Split]:
    """As few folds, each with this fraction of the rows, as hold out `_HELD_OUT` rows in all."""
    needed = ceil(_HELD_OUT / (fraction * whole.effective_rows) - SCORE_TIE)
    if needed <= 1:
        return [random_holdout(whole, fraction, random_state, groups)]
    return dealt_folds(whole, max(round(1 / fraction), 2), groups)[:needed]


def descend_once(engine: Engine, plan: Plan, train: Design, holdout: Design | None) -> Outcome:
    """Run the plan, with its stopping rule told about these rows."""
    if not train.z.any():
        return at_rest(train, holdout)
    plan = plan.ending(
        held_out=holdout.effective_rows if holdout else 0.0,
        n_samples=float(train.n_samples),
        least_norm=float(train.norms[train.norms > 0].min()),
        null_loss=train.null,
    )
    return engine(train, holdout, plan)


def at_rest(train: Design, holdout: Design | None) -> Outcome:
    """The outcome where the gradient is zero, and stays so."""
    records, path = np.zeros(1, RECORD), np.zeros((1, train.n_features))
    records["loss"], records["score"] = train.null, (holdout or train).null
    return Outcome(path[0], 0, 0, FINISHED, records, path, path)


def cross_validate(engine: Engine, plan: Plan, whole: Design, splits: Sequence[Split], sides: Sides) -> Outcome:
    """Choose the stop on the splits, and run to it on all rows. The records are the folds' pooled scores."""
    folds = _run_folds(engine, plan, whole, splits, sides)
    choice = choose_stop(folds, whole, plan)
    rerun = descend_once(engine, plan.ending(min_iter=choice.t, target_loss=choice.expected_loss), whole, None)
    status = DIVERGED if rerun.status == DIVERGED else max(fold.status for fold in folds)  # the gravest
    if rerun.status in (EXHAUSTED, DIVERGED):  # it never fitted the rows as well as the folds did
        rerun = rerun._replace(w=np.mean([fold.w for fold in folds], axis=0), t=choice.t)
    return rerun._replace(records=choice.records, n_iter=max(int(choice.records["t"][-1]), rerun.t), status=status)


def _run_folds(engine: Engine, plan: Plan, whole: Design, splits: Sequence[Split], sides: Sides) -> list[Outcome]:
    """A descent on each split, in the units of `whole`. None has given up before another's best step."""
    # The folds' evidence of overfitting adds up, so each needs only its share.
    plan = plan.ending(evidence=plan.stopping.evidence / len(splits))._replace(keep_path=False)
    latest_best = 0

    def run(split: Split, min_iter: int) -> Outcome:
        train, holdout = sides(split)
        outcome = descend_once(engine, plan.ending(min_iter=min_iter), train, holdout)
        to_whole = np.divide(train.scale, whole.scale, out=np.zeros(whole.n_features), where=whole.scale > 0)
        return outcome._replace(w=outcome.w * to_whole)

    def run_past_earlier_folds(split: Split) -> Outcome:
        nonlocal latest_best
        outcome = run(split, latest_best)
        latest_best = max(latest_best, outcome.t)
        return outcome

    folds = over_folds(run_past_earlier_folds, splits)
    furthest = max(fold.n_iter for fold in folds)
    for k, fold in enumerate(folds):
        if fold.status == OVERFITTED and fold.n_iter < latest_best:
            folds[k] = run(splits[k], furthest)
    return folds
