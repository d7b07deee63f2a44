"""A fitted estimator's coefficient path and validation curve."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from scipy import sparse
from sklearn.pipeline import Pipeline

from sparsebench.common import Array
from sparsebench.harness.wording import show
from sparsebench.report.looks import COLOURS

_NAMED = 8  # the largest coefficients get a colour and a name
_MOST_DRAWN = 300
_LONGEST_NAME = 30


class _Axis(NamedTuple):
    """Where a model's fits lie, in the order in which it made them, and which it took."""

    values: Array
    label: str
    chosen: float | None = None


def _final(model: Any) -> Any:
    if isinstance(model, Pipeline):
        return _final(model[-1])
    return _final(model.best_estimator_) if hasattr(model, "best_estimator_") else model


def _variant(model: Any) -> int:
    """The place of the chosen l1 ratio or gamma."""
    if hasattr(model, "gammas_"):
        return int(np.argmax(model.gammas_ == model.gamma_))
    return int(np.argmax(np.ravel(model.l1_ratio) == model.l1_ratio_)) if hasattr(model, "l1_ratio_") else 0


def _axis(model: Any) -> _Axis:
    if hasattr(model, "alphas_"):
        grids = np.atleast_2d(model.alphas_)
        return _Axis(grids[min(_variant(model), len(grids) - 1)], "alpha", model.alpha_)
    if hasattr(model, "times_"):
        return _Axis(model.times_, "Time of the flow")
    if hasattr(model, "path_iter_"):
        return _Axis(model.path_iter_, "Step", model.best_iter_)
    raise ValueError(f"This {type(model).__name__} has no path. Fit one that is cross-validated or stopped early.")


def _prepared(ax: Axes | None, axis: _Axis, label: str) -> Axes:
    if ax is None:
        import matplotlib.pyplot as plt  # only here, since it chooses a backend

        ax = plt.gca()
    positive = axis.values[axis.values > 0]
    if positive.size == axis.values.size:
        ax.set_xscale("log")
    else:
        ax.set_xscale("symlog", linthresh=positive.min() if positive.size else 1.0)
    ax.xaxis.set_inverted(axis.label == "alpha")
    if axis.chosen is not None:
        ax.axvline(axis.chosen, color="0.4", linestyle="--", linewidth=1)
    ax.set(xlabel=axis.label, ylabel=label)
    return ax


def plot_path(model: Any, ax: Axes | None = None, names: Sequence[str] | None = None) -> Axes:
    """Draw each coefficient along a fitted model's path, and name the largest. A dashed line marks the chosen fit.

    Parameters
    ----------
    model : estimator
        `HadamardGDCV`, a class that tunes alpha (whose path is the mean of its folds'), or an early-stopped one with
        `store_path=True`; or a `Pipeline` or search that ends in one.
    ax : Axes, default=None
        Where to draw. None means the current axes.
    names : list of str, default=None
        The features' names. None means those that the model saw.

    Returns
    -------
    Axes
        Those drawn on.

    Examples
    --------
    >>> from matplotlib.figure import Figure
    >>> from sparsebench import LassoCV, make_problem
    >>> problem = make_problem(50, 20, 2)
    >>> plot_path(LassoCV().fit(problem.X, problem.y), Figure().subplots()).get_xlabel()
    'alpha'
    """
    model = _final(model)
    axis, path = _axis(model), getattr(model, "mean_coef_path_", getattr(model, "coef_path_", None))
    if path is None:
        advice = "Fit it with store_path=True." if hasattr(model, "store_path") else "Use sparsebench's class."
        raise ValueError(f"This {type(model).__name__} kept no coefficients along its path. {advice}")
    path = sparse.csc_array(path.reshape(path.shape[0], -1))
    at = axis.values[: path.shape[0]]
    reach, final = abs(path).max(axis=0).toarray().ravel(), np.abs(np.ravel(model.coef_))
    drawn = np.lexsort((-reach, -final))[: min(np.count_nonzero(reach), _MOST_DRAWN)]
    ax, curves = _prepared(ax, axis, "Coefficient"), path[: at.size][:, drawn].toarray()
    names = getattr(model, "feature_names_in_", None) if names is None else names
    n_named = min(_NAMED, int(np.count_nonzero(final[drawn])))
    ax.plot(at, curves[:, n_named:], color="0.75", linewidth=0.6)
    lines = [ax.plot(at, curves[:, k], color=COLOURS[k])[0] for k in range(n_named)]
    if lines:
        legend = ax.legend(lines, ["x"] * n_named, fontsize="small", loc="upper left")
        for text, j in zip(legend.get_texts(), drawn, strict=False):
            text.set(text=shortened(f"x{j}" if names is None else str(names[j])), parse_math=False)
    return ax


def shortened(name: str) -> str:
    """A name on one line, short enough for a figure."""
    name = show(name)
    return name if len(name) <= _LONGEST_NAME else f"{name[: _LONGEST_NAME // 2]}…{name[1 - _LONGEST_NAME // 2 :]}"


def _curves(model: Any, n_points: int) -> tuple[dict[str, Array], str]:
    """Errors with a column a fold, by the name of what was scored; and what they are."""
    if hasattr(model, "average_mse_path_"):
        return {"iterates": model.mse_path_, "running averages": model.average_mse_path_}, "Held-out squared error"
    if hasattr(model, "loss_path_"):
        return {"": model.loss_path_[:, None]}, f"{'Held-out' if model.early_stopping else 'Training'} squared error"
    is_deviance = hasattr(model, "deviance_path_")
    errors = model.deviance_path_ if is_deviance else model.mse_path_
    n_variants = np.size(getattr(model, "gammas_", getattr(model, "l1_ratio", 1)))
    chosen = np.reshape(errors, (n_variants, n_points, -1))[_variant(model)]
    return {"": chosen}, "Held-out deviance" if is_deviance else "Held-out squared error"


def plot_cv(model: Any, ax: Axes | None = None) -> Axes:
    """Draw a fitted model's validation error along its path, with a band of one standard error over the folds.

    Parameters
    ----------
    model : estimator
        As in `plot_path`; it need not store its path. The curve is that of the chosen l1 ratio or gamma.
    ax : Axes, default=None
        Where to draw. None means the current axes.

    Returns
    -------
    Axes
        Those drawn on.

    Examples
    --------
    >>> from matplotlib.figure import Figure
    >>> from sparsebench import LassoCV, make_problem
    >>> problem = make_problem(50, 20, 2)
    >>> plot_cv(LassoCV().fit(problem.X, problem.y), Figure().subplots()).get_ylabel()
    'Held-out squared error'
    """
    model = _final(model)
    axis = _axis(model)
    curves, label = _curves(model, axis.values.size)
    ax = _prepared(ax, axis, label)
    for (name, errors), colour in zip(curves.items(), COLOURS, strict=False):
        errors = np.where(np.isfinite(errors), errors, np.nan)
        at, mean, n_folds = axis.values[: len(errors)], errors.mean(axis=1), errors.shape[1]
        ax.plot(at, mean, color=colour, label=name)
        if n_folds > 1:
            spread = errors.std(axis=1, ddof=1) / np.sqrt(n_folds)
            ax.fill_between(at, mean - spread, mean + spread, color=colour, alpha=0.2, linewidth=0)
    if len(curves) > 1:
        ax.legend(fontsize="small")
    return ax
