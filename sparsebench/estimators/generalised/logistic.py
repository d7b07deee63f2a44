"""Sparse logistic regression, for two classes."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import special
from sklearn.base import ClassifierMixin
from sklearn.utils import assert_all_finite, column_or_1d
from sklearn.utils.class_weight import compute_class_weight
from sklearn.utils.multiclass import type_of_target

from sparsebench.common import Array, Matrix
from sparsebench.docstrings import inherit_docs
from sparsebench.estimators.generalised.fitting import AtOneAlpha, Generalised, Tuned
from sparsebench.estimators.inputs import Data
from sparsebench.estimators.penalised.factors import PenaltyFactor
from sparsebench.kernels.generalised.losses import Logistic

_MISSING = ("None", "nan", "<NA>", "NaT")
_MOST_NAMED = 5  # labels in a message


def _two_classes(y: ArrayLike) -> tuple[Array, Array]:
    """The two labels in order, and which of them each row has."""
    labels = column_or_1d(y, warn=True)
    if labels.dtype.kind == "O":
        if missing := [
            (row, label) for row, label in enumerate(labels) if not isinstance(label, str) and str(label) in _MISSING
        ]:
            raise ValueError(f"y has no label in row {missing[0][0]}: it holds {missing[0][1]!r}.")
        if len(kinds := {isinstance(label, str): label for label in labels}) > 1:
            raise ValueError(f"y mixes text and numbers, such as {kinds[True]!r} and {kinds[False]!r}.")
    assert_all_finite(labels, input_name="y")
    classes, places, counts = np.unique(labels, return_inverse=True, return_counts=True)
    if classes.size > 2:
        rarest = np.argsort(counts, kind="stable")[:_MOST_NAMED]
        named = ", ".join(
            f"{label!r} ({count})" for label, count in zip(classes[rarest].tolist(), counts[rarest], strict=True)
        )
        if type_of_target(classes.tolist()) == "continuous":
            raise ValueError(f"Unknown label type: y is continuous, with values such as {named}. Use a regressor.")
        raise ValueError(
            f"Only binary classification is supported. y has {classes.size} labels; the rarest, with their counts, are "
            f"{named}. If each is meant, wrap this estimator in sklearn.multiclass.OneVsRestClassifier."
        )
    return classes, places.astype(float)


class _Classifier(ClassifierMixin, Generalised):
    """Labels and probabilities, for two classes.

    Parameters
    ----------
    class_weight : dict or "balanced", default=None
        A factor on the weights of each class's rows. "balanced" gives the classes equal totals.

    Attributes
    ----------
    classes_ : ndarray of shape (2,)
        The labels, in order.
    coef_ : ndarray of shape (1, n_features)
        The coefficients of the log odds of `classes_[1]`.
    intercept_ : ndarray of shape (1,)
        The intercept of those log odds, or 0 without `fit_intercept`.
    """

    _FAMILY = Logistic
    class_weight: Any

    def _check_outcome(self, X: Matrix, y: ArrayLike, sample_weight: ArrayLike | None) -> Data:
        if y is None:
            raise ValueError(f"{type(self).__name__} requires y to be passed, but the target y is None.")
        classes, is_second = _two_classes(y)
        data = self._check(X, is_second, sample_weight)
        if (present := np.unique(is_second[data.weight > 0]).astype(int)).size < 2:
            label = classes[present].tolist()[0]
            raise ValueError(f"y has only one class, {label!r}, among the rows that have weight. It needs two.")
        self.classes_, places = classes, is_second.astype(int)
        factors = compute_class_weight(self.class_weight, classes=classes, y=classes[places], sample_weight=data.weight)
        if not (np.all((factors >= 0) & (factors < np.inf)) and factors.any()):
            raise ValueError(f"class_weight must be finite, at least 0, and not all 0. Got {self.class_weight!r}.")
        return data._replace(weight=data.weight * factors[places])

    def _keep(self, coef: Array, intercept: float) -> None:
        self.coef_, self.intercept_ = coef[None], np.array([intercept])

    def decision_function(self, X: Matrix) -> Array:
        """The log odds of `classes_[1]`, for X of shape (n_samples, n_features)."""
        return self._predict(self._check_new(X))

    def predict(self, X: Matrix) -> Array:
        """The more likely label."""
        is_second = self.decision_function(X) > 0
        return self.classes_[is_second.astype(int)]

    def predict_proba(self, X: Matrix) -> Array:
        """The probability of each class, of shape (n_samples, 2)."""
        return special.expit(np.outer(self.decision_function(X), [-1.0, 1.0]))

    def predict_log_proba(self, X: Matrix) -> Array:
        """Their logarithms."""
        return special.log_expit(np.outer(self.decision_function(X), [-1.0, 1.0]))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags


@inherit_docs()
class SparseLogisticRegression(_Classifier, AtOneAlpha):
    """Logistic regression for two classes, with the elastic net's penalty.

    It minimises the mean negative log-likelihood plus `alpha * (l1_ratio * |w|_1 + (1 - l1_ratio) * |w|^2 / 2)`.
    scikit-learn's `C` is `1 / (n_samples * alpha)`. `path` solves many alphas at once.

    Examples
    --------
    >>> from sparsebench import make_problem
    >>> problem = make_problem(400, 100, 3, outcome="binary")
    >>> model = SparseLogisticRegression(alpha=0.05).fit(problem.X, problem.y)
    >>> bool(model.coef_.ravel()[problem.support].all())
    True
    """

    def __init__(
        self,
        alpha: float = 0.01,
        *,
        l1_ratio: float = 1.0,
        warm_start: bool = False,
        penalty_factor: PenaltyFactor = None,
        class_weight: Any = None,
        fit_intercept: bool = True,
        tol: float = 1e-4,
        max_iter: int = 200,
        verbose: bool | int = False,
    ) -> None:
        self.alpha = alpha
        self.l1_ratio = l1_ratio
        self.warm_start = warm_start
        self.penalty_factor = penalty_factor
        self.class_weight = class_weight
        self.fit_intercept = fit_intercept
        self.tol = tol
        self.max_iter = max_iter
        self.verbose = verbose


@inherit_docs()
class SparseLogisticRegressionCV(_Classifier, Tuned):
    """`SparseLogisticRegression`, with alpha chosen by held-out deviance.

    Examples
    --------
    >>> from sparsebench import make_problem
    >>> problem = make_problem(400, 100, 3, outcome="binary")
    >>> model = SparseLogisticRegressionCV(rule="1se").fit(problem.X, problem.y)
    >>> bool(model.coef_.ravel()[problem.support].all())
    True
    """

    def __init__(
        self,
        *,
        alphas: int | ArrayLike = 100,
        eps: float | None = None,
        l1_ratio: float | ArrayLike = 1.0,
        cv: Any = None,
        rule: str = "min",
        n_jobs: int | None = None,
        penalty_factor: PenaltyFactor = None,
        class_weight: Any = None,
        fit_intercept: bool = True,
        tol: float = 1e-4,
        max_iter: int = 200,
        verbose: bool | int = False,
    ) -> None:
        self.alphas = alphas
        self.eps = eps
        self.l1_ratio = l1_ratio
        self.cv = cv
        self.rule = rule
        self.n_jobs = n_jobs
        self.penalty_factor = penalty_factor
        self.class_weight = class_weight
        self.fit_intercept = fit_intercept
        self.tol = tol
        self.max_iter = max_iter
        self.verbose = verbose
