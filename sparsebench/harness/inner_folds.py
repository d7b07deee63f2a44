"""What a solver is given of a user's data beside X and y: folds that follow its groups or times, and its DataFrame."""

from numbers import Integral
from typing import Any

from sklearn.pipeline import Pipeline

from sparsebench.common import Array, Matrix
from sparsebench.engines.folds import N_FOLDS
from sparsebench.problems.observations import Dependence


def takes_frames(model: Any) -> bool:
    """Whether it is a `Pipeline`, or a search or other wrapper around one."""
    inner = (getattr(model, name) for name in ("estimator", "regressor") if hasattr(model, name))
    return isinstance(model, Pipeline) or any(map(takes_frames, inner))


def with_folds(model: Any, dependence: Dependence, X: Matrix, y: Array) -> Any:
    """The model, or each step of a `Pipeline`, with a `cv` that follows the dependence, if it has one to set.

    A splitter of the user's own is kept, and given the groups.
    """
    if isinstance(model, Pipeline):
        for _, step in model.steps:
            with_folds(step, dependence, X, y)
    elif hasattr(model, "get_params") and "cv" in model.get_params(deep=False):
        if model.cv is None or isinstance(model.cv, Integral):
            if (n_folds := min(int(model.cv or N_FOLDS), dependence.most_folds)) > 1:
                model.set_params(cv=dependence.splits(n_folds))
        elif hasattr(model.cv, "split") and not dependence.is_time:
            model.set_params(cv=list(model.cv.split(X, y, dependence.codes)))
    return model
