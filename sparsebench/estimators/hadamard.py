"""Early-stopped gradient descent on w = u*u - v*v."""

import warnings
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import ShuffleSplit

from sparsebench.common import Matrix, Split
from sparsebench.engines.descent import Outcome, Plan, descend_dense
from sparsebench.engines.design import Design
from sparsebench.engines.watched import descend_watched
from sparsebench.estimators.base import LinearRegressor
from sparsebench.estimators.inputs import Data, check_data
from sparsebench.estimators.parameters import COUNT, one_of
from sparsebench.kernels.descent import DIVERGED, EXHAUSTED, RECORD, STOPPED, Settings
from sparsebench.kernels.hadamard import HadamardRule

_INIT_SCALE = 1e-12  # for coefficients of size 1
_TAU = 10  # the authors' constant in the length of a phase
_BUDGET = {"increasing": 20_000, "constant": 200_000}


def _w_max(design: Design) -> float:
    return 4 / 3 * float(np.abs(design.z).max())


def estimate_w_max(X: Matrix, y: ArrayLike) -> float:
    """The estimate `4/3 max |X'y| / n` of the largest coefficient, for columns of mean square 1.

    Under the restricted isometry property it is between 1 and 2 times the truth. On strongly correlated
    columns it can be many times too large.
    """
    return _w_max(check_data(None, X, y).design(fit_intercept=False, standardize=False))


class HadamardGD(LinearRegressor):
    """Gradient descent on `|y - X w|^2 / n` with `w = u*u - v*v`, stopped early.

    From `u = v = init_scale`, each step takes `s = 4 * step_size * m * X'(X w - y) / n` and sets
    `u *= 1 - s`, `v *= 1 + s`. Large coefficients are fitted first and the noise last, so stopping early
    gives a sparse fit with no penalty. With numbers for `init_scale` and `step_size`, and `early_stopping`,
    `fit_intercept` and `standardize` off, this is exactly that recursion for `max_iter` steps.

    Parameters
    ----------
    schedule : {"increasing", "constant"}
        With "constant", m is 1. With "increasing", m doubles every `10 ceil(ln(1 / init_scale))` steps for
        the coordinates that are still small, which needs log n steps where "constant" needs sqrt(n).
    init_scale : float or "auto"
        The start of u and v. "auto" is `1e-12 * sqrt(w_max_)`, which follows the units of y.
    step_size : float or "auto"
        "auto" starts at `1 / (20 w_max_)` and shrinks whenever the curvature would make a step unstable.
        A number is used as it is, and can diverge on correlated columns.
    max_iter : int, optional
        The most steps. The default is 20,000 for increasing steps and 200,000 for constant ones.
    early_stopping : bool
        Whether to stop on held-out rows. If not, the last iterate is returned.
    engine : {"auto", "dense"}
        "dense" reads all of X at every step. "auto" iterates on the few columns that matter and bounds the
        others; its coefficients are within 1e-4 of the largest of "dense".
    fit_intercept, standardize : bool
        Whether to centre, and whether to scale each column to mean square 1. `coef_` is in X's units.
    cv : int, splitter or iterable of splits, optional
        The held-out rows; by default a random `validation_fraction` of them. With one split, the best
        iterate is returned. With more, the best step over all of them is run again on all rows.
    validation_fraction : float
    record_every : int
        Steps between the iterates that are scored and stored.
    store_path : bool
        Whether to keep those iterates in `coef_path_`.
    random_state : int, RandomState or None
        Seeds the default split.

    Attributes
    ----------
    coef_ : array of shape (n_features,)
    intercept_ : float
    n_iter_, best_iter_ : int
        The steps taken, and the step of `coef_`.
    w_max_ : float
        The estimate of the largest coefficient, on the scaled columns.
    path_iter_, loss_path_ : arrays of shape (n_records,)
        The recorded steps, and their mean squared error: held-out with early stopping, else in training.
    coef_path_ : array of shape (n_records, n_features)
        With `store_path` only. With several splits it ends at `best_iter_`.

    References
    ----------
    T. Vaskevicius, V. Kanade and P. Rebeschini, "Implicit regularization for optimal sparse recovery", 2019.

    Examples
    --------
    >>> from sparsebench import make_problem
    >>> problem = make_problem(200, 1000, 3, noise=0.5)
    >>> model = HadamardGD().fit(problem.X, problem.y)
    >>> np.array_equal(np.flatnonzero(abs(model.coef_) > 0.5), problem.support)
    True
    """

    def __init__(
        self,
        schedule: str = "increasing",
        init_scale: float | str = "auto",
        step_size: float | str = "auto",
        max_iter: int | None = None,
        early_stopping: bool = True,
        engine: str = "auto",
        fit_intercept: bool = True,
        standardize: bool = True,
        *,
        cv: Any = None,
        validation_fraction: float = 0.2,
        record_every: int = 10,
        store_path: bool = False,
        random_state: Any = 0,
    ) -> None:
        self.schedule = schedule
        self.init_scale = init_scale
        self.step_size = step_size
        self.max_iter = max_iter
        self.early_stopping = early_stopping
        self.engine = engine
        self.fit_intercept = fit_intercept
        self.standardize = standardize
        self.cv = cv
        self.validation_fraction = validation_fraction
        self.record_every = record_every
        self.store_path = store_path
        self.random_state = random_state

    def fit(
        self, X: Matrix, y: ArrayLike, sample_weight: ArrayLike | None = None, groups: ArrayLike | None = None
    ) -> Self:
        """Fit to X of shape (n_samples, n_features) and y of shape (n_samples,). `groups` goes to `cv`."""
        data = self._check(X, y, sample_weight, max_iter=COUNT | one_of(None))
        splits = self._splits(data, groups) if self.early_stopping else []
        design = data.design(self.fit_intercept, self.standardize, splits[0][0] if len(splits) == 1 else None)
        self.w_max_ = _w_max(design)
        budget = self.max_iter or _BUDGET[self.schedule]
        if len(splits) > 1:
            outcome = self._cross_validate(data, design, splits, budget)
        else:
            holdout = design.on_rows(data.weight_on(splits[0][1])) if splits else None
            outcome = self._descend(design, holdout, budget, self.store_path)

        self._set_model(design, outcome.w)
        self.n_iter_, self.best_iter_ = outcome.n_iter, outcome.t
        self.path_iter_, self.loss_path_ = outcome.records["t"], outcome.records["score"]
        if self.store_path:
            self.coef_path_ = np.multiply(outcome.path, design.scale, out=outcome.path)
        if outcome.status == DIVERGED:
            message = f"The descent diverged, so step {outcome.t}, the best before, is returned."
            warnings.warn(f"{message} Lower step_size or set it to 'auto'.", ConvergenceWarning, stacklevel=2)
        elif outcome.status == EXHAUSTED and splits:
            message = f"The held-out error could still fall after {budget} steps. Raise max_iter."
            warnings.warn(message, ConvergenceWarning, stacklevel=2)
        return self

    def _splits(self, data: Data, groups: ArrayLike | None) -> list[Split]:
        if self.cv is not None:
            return data.splits(self.cv, groups)
        rows = np.flatnonzero(data.weight)
        splitter = ShuffleSplit(1, test_size=self.validation_fraction, random_state=self.random_state)
        return [(rows[train], rows[test]) for train, test in splitter.split(rows)]

    def _cross_validate(self, data: Data, design: Design, splits: list[Split], budget: int) -> Outcome:
        outcomes = []
        for train, test in splits:
            part = data.design(self.fit_intercept, self.standardize, train)
            outcomes.append(self._descend(part, part.on_rows(data.weight_on(test)), budget, False))
        records = max((outcome.records for outcome in outcomes), key=len).copy()
        curves = [np.interp(records["t"], o.records["t"], o.records["score"]) for o in outcomes]
        records["score"] = curve = np.mean(curves, axis=0)
        best = records["t"][np.argmax(curve <= curve.min() * (1 + 1e-6))]
        refit = self._descend(design, None, best, self.store_path)
        statuses = [outcome.status for outcome in outcomes]
        status = DIVERGED if refit.status == DIVERGED else max(statuses)
        return refit._replace(records=records, n_iter=int(records["t"][-1]), status=status)

    def _descend(self, train: Design, holdout: Design | None, max_iter: int, keep_path: bool) -> Outcome:
        if self.w_max_ == 0 or not train.z.any():  # the gradient is zero, and stays so
            records, path = np.zeros(1, RECORD), np.zeros((1, train.n_features))
            records["score"] = (holdout or train).null
            return Outcome(path[0], 0, 0, STOPPED, records, path, path)
        engine = descend_dense if self.engine == "dense" else descend_watched
        return engine(train, holdout, self._plan(train, holdout is not None, int(max_iter), keep_path))

    def _plan(self, design: Design, validated: bool, max_iter: int, keep_path: bool) -> Plan:
        # Coefficients are 1 / norm times their correlations, which matters if the columns are not scaled.
        automatic = self.step_size == "auto"
        norm = float(design.norms.max()) if automatic else 1.0
        w_max = self.w_max_ / norm
        relative = _INIT_SCALE if self.init_scale == "auto" else float(self.init_scale)
        start = relative * np.sqrt(w_max) if self.init_scale == "auto" else relative
        phase = _TAU * max(int(np.ceil(-np.log(relative))), 1)
        # Doubling without end amplifies rounding errors, and sooner in float32.
        doublings = (30 if design.X.dtype == np.float64 else 16) if self.schedule == "increasing" else 0

        def make_rule(size: int) -> HadamardRule:
            return HadamardRule(np.full(size, start), np.full(size, start), np.ones(size), w_max, phase, doublings)

        climb = max(np.log(w_max) - 2 * np.log(start), 1.0)
        weakest = float(design.norms[design.norms > 0].min())
        horizon = climb * np.sqrt(design.n_samples / weakest) / 16
        settings = Settings(
            max_iter, int(self.record_every), automatic, 1e-5 * w_max, design.null, validated, float(horizon)
        )
        step_size = 1 / (20 * self.w_max_) if automatic else float(self.step_size)
        return Plan(make_rule, step_size, max(start**2, 1e-300), w_max, settings, keep_path)
