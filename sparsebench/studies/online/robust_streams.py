"""The stream half of the study `robustness`: one pass over unlike streams, beside scaled SGD and the mean."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.linear_model import SGDRegressor
from sklearn.preprocessing import StandardScaler

from sparsebench.common import Array
from sparsebench.estimators.online.sparse import OnlineSparseRegressor
from sparsebench.harness.cells import Cell, cell
from sparsebench.harness.measure import Row
from sparsebench.problems.mixture import TEST_ROWS, MixedProblem, draw_noise
from sparsebench.problems.stream_mixture import mixed_stream
from sparsebench.studies.study import Claim, measured_on, targets

_QUANTILES = (0.01, 0.05, 0.2, 0.5, 0.9, 0.99)
_STREAMS_A_CELL, _WORST = 10, 10
_RATIOS = ["over_sgd", "over_mean", "over_shuffled"]
_TRAITS = ["seed", "n_samples", "n_features", "true_nonzero", "snr", "columns", "noise", "order"]


def sgd_predictions(stream: MixedProblem) -> Array:
    """Those of one pass of `SGDRegressor`, in the stream's order, on columns standardised in hindsight."""
    scaler = StandardScaler().fit(stream.X)
    model = SGDRegressor(shuffle=False).partial_fit(scaler.transform(stream.X), stream.y)
    return model.predict(scaler.transform(stream.X_test))


def _predictions(stream: MixedProblem, order: Any = slice(None), **loss: Any) -> Array:
    return OnlineSparseRegressor(**loss).partial_fit(stream.X[order], stream.y[order]).predict(stream.X_test)


def _mean_scores(stream: MixedProblem, rng: np.random.Generator) -> Row:
    error = stream.test_mse(_predictions(stream))
    others = (
        sgd_predictions(stream),
        np.full(TEST_ROWS, stream.y.mean()),
        _predictions(stream, rng.permutation(stream.y.size)),
    )
    ratios = {name: error / stream.test_mse(other) for name, other in zip(_RATIOS, others, strict=True)}
    return {"solver": "online", "test_mse": error, **ratios}


def _quantile_scores(stream: MixedProblem, rng: np.random.Generator) -> Row:
    """Coverage and pinball loss, on twenty draws of the noise for each test row."""
    quantile = float(rng.choice(_QUANTILES))
    y = stream.signal_test + draw_noise(rng, 20 * TEST_ROWS, stream.traits["noise"])[0].reshape(20, TEST_ROWS)
    errors = y - _predictions(stream, loss="pinball", quantile=quantile), y - np.quantile(stream.y, quantile)
    ours, constant = (np.mean(error * (quantile - (error < 0))) for error in errors)
    miss = abs(np.mean(errors[0] < 0) - quantile)
    return {"solver": "online, pinball", "quantile": quantile, "miss": miss, "over_constant": ours / constant}


def streams(first: int) -> list[Row]:
    """Both losses, on a few streams from this seed on."""
    rows = []
    for seed in range(first, first + _STREAMS_A_CELL):
        stream, rng = mixed_stream(seed), np.random.default_rng(seed)
        labels = {"call": "partial_fit", "seed": seed, **stream.traits}
        rows += [labels | _mean_scores(stream, rng), labels | _quantile_scores(stream, rng)]
    return rows


def cells(full: bool) -> list[Cell]:
    """A thousand streams, or a hundred."""
    return [cell(streams, first=first) for first in range(0, 1000 if full else 100, _STREAMS_A_CELL)]


def _by_loss(rows: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    rows = rows[rows["call"] == "partial_fit"]
    return rows[rows["solver"] == "online"], rows[rows["solver"] == "online, pinball"]


def share_over(values: pd.Series, limit: float) -> float:
    """The share of the values above a limit, or NaN if one is missing."""
    return np.nan if values.isna().any() else (values > limit).mean()


def claims(rows: pd.DataFrame) -> list[Claim]:
    """The targets of `OnlineSparseRegressor.partial_fit`."""
    mean, quantile = _by_loss(rows)
    worst, missed = mean[_RATIOS].max(skipna=False), share_over(quantile["miss"], 0.02)
    ratio = "The greatest ratio of OnlineSparseRegressor's test error, after one pass, to"
    stated = measured_on(
        f"{len(mean)} unlike streams, a seed each",
        Claim(
            "On no stream is the online default much worse than SGD",
            f"{ratio} that of SGD on standardised columns",
            worst["over_sgd"],
            high=1.5,
        ),
        Claim(
            "On no stream is the online default much worse than predicting the mean",
            f"{ratio} that of the mean",
            worst["over_mean"],
            high=1.1,
        ),
        Claim(
            "The order of a stream's rows costs the online default little",
            f"{ratio} its error on the same rows shuffled",
            worst["over_shuffled"],
            high=1.5,
        ),
        Claim(
            "The online default seldom misses the quantile that it is asked for",
            "The share of streams on which OnlineSparseRegressor's coverage is over 0.02 from the quantile",
            missed,
            high=0.02,
        ),
    )
    return targets("accuracy", *stated)


def tables(rows: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """The ratios for each kind of column, and the worst streams. `mixed_stream(seed)` makes one again."""
    mean, quantile = _by_loss(rows)
    kinds = mean.groupby("columns")[_RATIOS]
    by_kind = kinds.median().add_prefix("median ").join(kinds.max().add_prefix("most "))
    worst = mean.loc[mean[_RATIOS].max(axis=1).nlargest(_WORST).index]
    return {
        "streams by kind": by_kind.reset_index(),
        "worst streams": worst[_TRAITS + _RATIOS],
        "worst quantiles": quantile.nlargest(_WORST, "miss")[[*_TRAITS, "quantile", "miss", "over_constant"]],
    }
