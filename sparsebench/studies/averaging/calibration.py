"""Whether `SpikeSlabRegressor` is as sure as it should be, of its features and of its predictions."""

import numpy as np
import pandas as pd
from scipy import stats

from sparsebench.common import Array
from sparsebench.estimators.averaging.spike_slab import SpikeSlabRegressor
from sparsebench.harness.cells import Cell, cell
from sparsebench.harness.measure import Row
from sparsebench.problems.generator import make_problem
from sparsebench.problems.genotypes import mosaic_genotypes
from sparsebench.problems.mixture import draw_effects
from sparsebench.studies.study import Claim, Plot, Study, every, measured_on, targets
from sparsebench.studies.tools import select

_ROWS, _COLUMNS = 300, 1000  # as many rows again test the intervals
_NOISE = "pure noise"
_DESIGNS = ("Gaussian", "Toeplitz 0.9", "genotypes", _NOISE)
_SURE = 0.9
_EDGES = (0, 0.1, 0.3, 0.5, 0.7, _SURE)  # the lower ends of the bins of probability
_FIRST_SEED = 310_000


def _columns(design: str, seed: int) -> Array:
    if design == "genotypes":
        return mosaic_genotypes(2 * _ROWS, _COLUMNS, random_state=seed)
    correlation = 0.9 if design == "Toeplitz 0.9" else 0.0
    return make_problem(2 * _ROWS, _COLUMNS, 1, design="toeplitz", correlation=correlation, random_state=seed).X


def planted(X: Array, seed: int, has_signal: bool = True) -> list[Row]:
    """Plant a signal in X, fit its first half and predict the other. A row for each bin of probability."""
    rng, half = np.random.default_rng([seed, 17]), len(X) // 2
    count, sizes = int(rng.choice([5, 10, 20])) if has_signal else 0, str(rng.choice(["equal", "heavy-tailed"]))
    coef = draw_effects(rng, X.shape[1], count, sizes)
    signal = X @ coef
    y = signal * np.sqrt(rng.choice([0.5, 1, 2, 4])) / (signal.std() or 1.0) + rng.standard_normal(len(X))
    model = SpikeSlabRegressor().fit(X[:half], y[:half])
    mean, std = model.predict(X[half:], return_std=True)
    coverage = np.mean(np.abs(y[half:] - mean) < stats.norm.ppf(0.95) * std)
    chances, rows = model.inclusion_probability_, []
    for place, edge in enumerate(_EDGES, 1):
        inside = np.digitize(chances, _EDGES) == place
        counts = {"features": inside.sum(), "true": np.count_nonzero(coef[inside]), "expected": chances[inside].sum()}
        rows.append({"seed": seed, "over": edge, **counts, "coverage": coverage})
    return rows


def one_fit(design: str, seed: int) -> list[Row]:
    """`planted`, on generated columns."""
    return [{"design": design} | row for row in planted(_columns(design, seed), seed, design != _NOISE)]


def _cells(full: bool) -> list[Cell]:
    seeds = range(_FIRST_SEED, _FIRST_SEED + (400 if full else 60))
    return [cell(one_fit, design=design, seed=seed) for design in _DESIGNS for seed in seeds]


def _bins(rows: pd.DataFrame) -> pd.DataFrame:
    bins = rows[rows["design"] != _NOISE].groupby(["design", "over"], sort=False)[["features", "true", "expected"]]
    sums = bins.sum(skipna=False).reset_index()
    shares = {"mean_probability": sums["expected"] / sums["features"], "share_true": sums["true"] / sums["features"]}
    return sums[["design", "over", "features"]].assign(**shares)


def _coverage(rows: pd.DataFrame) -> pd.Series:
    return rows.groupby("design", sort=False)["coverage"].agg(pd.Series.mean, skipna=False)


def _tables(rows: pd.DataFrame) -> dict[str, pd.DataFrame]:
    exact = pd.DataFrame({"design": "exact", "mean_probability": [0.0, 1.0], "share_true": [0.0, 1.0]})
    return {"bins": pd.concat([_bins(rows), exact], ignore_index=True), "coverage": _coverage(rows).reset_index()}


def _claims(rows: pd.DataFrame) -> list[Claim]:
    claims = [
        every(
            "Features with an inclusion probability over 0.9 are nearly all true",
            "The share of them that have an effect, on the worst of three designs",
            select(_bins(rows), over=_SURE)["share_true"],
            low=0.88,
        ),
        Claim(
            "On pure noise, a feature seldom passes 0.9",
            "The share of fits in which any does",
            np.sign(select(rows, design=_NOISE, over=_SURE)["features"]).mean(skipna=False),
            high=0.05,
        ),
        every(
            "90% prediction intervals cover about 90%",
            "The share of new rows within 1.645 standard deviations, on the worst of four designs",
            _coverage(rows),
            low=0.87,
            high=0.93,
        ),
    ]
    return targets("accuracy", *measured_on(f"{_ROWS} x {_COLUMNS}, {rows['seed'].nunique()} seeds each", *claims))


def _finding(rows: pd.DataFrame) -> str:
    sure, coverage = select(_bins(rows), over=_SURE)["share_true"], _coverage(rows)
    return (
        f"Of the features that SpikeSlabRegressor puts over 0.9, at least {sure.min():.0%} are true, and its 90% "
        f"intervals cover {coverage.min():.1%} to {coverage.max():.1%} of new rows."
    )


STUDY = Study(
    "Calibration of inclusion probabilities and prediction intervals",
    _cells,
    _claims,
    _tables,
    plots=[
        Plot(
            "inclusion",
            "Each point is a bin of features from all fits. Below the exact line, the model is too sure.",
            kind="line",
            x="mean_probability",
            y="share_true",
            hue="design",
            table="bins",
            title="How often a feature has an effect, against its inclusion probability",
            x_label="Inclusion probability",
            y_label="Share that have an effect",
        )
    ],
    method="Each fit has 5, 10 or 20 effects, of equal or heavy-tailed sizes, and a signal-to-noise ratio from 0.5 to "
    "4. The genotypes are mosaics of eight founders, so neighbouring markers are often exact copies.",
    finding=_finding,
)
