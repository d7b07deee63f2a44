"""`compare`: one table of solvers on one problem or data set."""

from collections.abc import Callable, Iterable
from typing import Any

import pandas as pd
from numpy.typing import ArrayLike

from sparsebench.common import Matrix
from sparsebench.engines.threads import limit_threads
from sparsebench.estimators.parameters import COUNT, POSITIVE, check_parameters, one_of
from sparsebench.harness.choice import choose
from sparsebench.harness.finding import caption, finding_on_one_problem
from sparsebench.harness.isolation import isolating, measure_all
from sparsebench.harness.measure import Row
from sparsebench.harness.printing import prints_to_stderr
from sparsebench.harness.solvers import Solver, default_solvers
from sparsebench.harness.spelling import resolve_solvers
from sparsebench.harness.summary import summarise
from sparsebench.harness.tasks import Task, announce, fold_tasks, problem_task
from sparsebench.harness.worker import Crashed
from sparsebench.problems.frames import observe
from sparsebench.problems.generator import Problem


def compare(
    X: Matrix | Problem,
    y: ArrayLike | None = None,
    solvers: Any = None,
    *,
    outcome: str | None = None,
    cv: Any = 5,
    groups: ArrayLike | str | None = None,
    time: ArrayLike | str | None = None,
    random_state: int = 0,
    threads: int = 1,
    timeout: float | None = None,
) -> pd.DataFrame:
    """Time and score solvers side by side, with their tuning counted and their compilation set apart.

    Parameters
    ----------
    X : {array-like, sparse matrix, DataFrame} of shape (n_samples, n_features), or Problem
        Data is scored by cross-validation, with the columns standardised inside each fold. A problem is
        scored against its true coefficients and on fresh rows. X of small integers is kept as it is, but
        every solver gets the same standardised fold, so one fold at a time is held in float64. A DataFrame
        may have text and gaps, which are encoded inside each fold; a `Pipeline` gets its rows untouched.
    y : array-like of shape (n_samples,), default=None
        The target. A `Problem` holds its own.
    solvers : list or mapping, default=None
        Names from `sparsebench list`, scikit-learn regressors or classifiers, or a mapping of labels to either.
        None means the headline solvers for the outcome.
    outcome : {"continuous", "binary", "count"}, default=None
        It decides the default solvers and the scores. A y of two values or words is binary unless this says otherwise.
    cv : int, splitter or iterable of splits, default=5
        A number means that many shuffled folds, with their rows shuffled too. Splits of your own, such as a
        `TimeSeriesSplit`, keep the order of their rows.
    groups : array-like of shape (n_samples,), or a column's name, default=None
        The folds keep each group whole. So do those of every scikit-learn estimator that has a `cv`.
    time : array-like of shape (n_samples,), or a column's name, default=None
        The folds test only on later times. So do those of every scikit-learn estimator that has a `cv`.
    random_state : int, default=0
        Seeds the shuffling.
    threads : int, default=1
        The threads that every solver gets.
    timeout : float, default=None
        Seconds allowed for each solver on each fold, compilation aside. With it, solvers run in a separate
        process, so a crash is survived too.

    Returns
    -------
    DataFrame
        A row a solver: `seconds`, `n_iter`, `test_mse`, `n_nonzero`, and for a problem `squared_error`,
        `precision`, `recall`, `exact_support`, `support_f1` and `true_nonzero`. Binary outcomes and counts also have
        `test_deviance`, and binary ones `test_auc`. Each figure has its standard error
        (`*_se`). For the errors and the time, `*_best` marks the least, and `*_tied` every solver that a paired test
        cannot tell from it, itself included. Ratios are to the solver named in `baseline` (`*_vs_baseline`), a tuned
        Lasso if one ran, and to scikit-learn's `Lasso` (`*_vs_lasso`) and `LassoCV` (`*_vs_lasso_cv`) where they
        ran. A solver that fails gets its reason in `status`. `attrs["finding"]` says who is most accurate and who
        is fastest among those, and `attrs["caption"]` what the figures are. On data, `attrs["chosen"]` names the
        sparsest solver that is tied with the best, and `attrs["choice"]` says why.

    Examples
    --------
    >>> from sparsebench import make_problem
    >>> table = compare(make_problem(100, 300, 3), solvers=["hadamard-cv", "sklearn-lasso"])
    >>> bool(table.loc[0, "squared_error_vs_lasso"] < 1)
    True
    """
    if isinstance(X, Problem):
        if y is not None:
            raise ValueError("A Problem holds its own y. Give the solvers by name: solvers=[...].")
        if groups is not None or time is not None:
            raise ValueError("A Problem's rows are independent, so it takes no groups or time.")
        if outcome not in (None, X.outcome):
            raise ValueError(f"This Problem's outcome is {X.outcome}. Give outcome= to make_problem.")
        tasks: Iterable[Task] = [problem_task(X)]
        defaults = default_solvers(True, X.outcome)
    else:
        data = observe(X, y, groups, time)
        kind = announce(data, outcome)[0]
        tasks, defaults = fold_tasks(data, "data", cv, random_state, outcome=kind), default_solvers(False, kind)
    chosen = resolve_solvers(defaults if solvers is None else solvers)
    with isolating(None):
        table = compare_on(tasks, chosen, threads, timeout)
    if not isinstance(X, Problem):
        table.attrs["chosen"], table.attrs["choice"] = choose(table, chosen)
    return table


def check_limits(threads: int, timeout: float | None) -> None:
    """Refuse an impossible thread count or time limit."""
    limits = {"threads": threads, "timeout": timeout}
    check_parameters("compare", limits, threads=COUNT, timeout=POSITIVE | one_of(None))


def compare_on(
    tasks: Iterable[Task],
    solvers: list[Solver],
    threads: int,
    timeout: float | None,
    on_task: Callable[[list[Row]], None] = lambda rows: None,
) -> pd.DataFrame:
    """The summary of every solver on every task. A solver that has timed out or crashed is not tried again.

    `on_task` is given each task's rows, and may change them.
    """
    check_limits(threads, timeout)
    rows: list[Row] = []
    with limit_threads(threads):
        for task in tasks:
            lost = {row["solver"] for row in rows if row["status"].startswith(("timed out", str(Crashed())))}
            with prints_to_stderr():
                measured = measure_all([solver for solver in solvers if solver.name not in lost], task, timeout)
            del task  # before the next is made
            on_task(measured)
            rows += measured
    table = summarise(pd.DataFrame(rows))
    table.attrs = {"finding": finding_on_one_problem(table), "caption": caption(table)}
    return table
