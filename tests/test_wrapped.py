"""Wrapped solvers are scored on their coefficients in X's units."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.compose import TransformedTargetRegressor
from sklearn.ensemble import BaggingRegressor, VotingRegressor
from sklearn.feature_selection import RFE, SelectFromModel, SelectKBest, f_regression
from sklearn.linear_model import Lasso, LinearRegression, PoissonRegressor
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MaxAbsScaler, PolynomialFeatures, StandardScaler
from sklearn.tree import DecisionTreeRegressor

from sparsebench import make_problem
from sparsebench.harness.analysis import analyse
from sparsebench.harness.coefficients import coefficients_of, iterations_of
from sparsebench.harness.measure import Details, measure
from sparsebench.harness.spelling import resolve_solvers
from sparsebench.harness.summary import summarise
from sparsebench.harness.tasks import problem_task
from sparsebench.problems.observations import Observations
from sparsebench.report.sheets import sheets

PROBLEM = make_problem(80, 30, 3, noise=0.3)
X, y = PROBLEM.X, PROBLEM.y


def scaled_lasso(**options):
    return make_pipeline(StandardScaler(**options), Lasso(0.1))


def unscaled(pipeline):
    return pipeline[1].coef_ / pipeline[0].scale_


def spread(selector, coef):
    return selector.inverse_transform(coef[None])[0]


WRAPPED = {
    "pipeline": (scaled_lasso(), unscaled),
    "overwriting": (scaled_lasso(copy=False), unscaled),
    "search": (GridSearchCV(scaled_lasso(), {"lasso__alpha": [0.1, 1]}, cv=2), lambda m: unscaled(m.best_estimator_)),
    "target": (
        TransformedTargetRegressor(scaled_lasso(), transformer=StandardScaler()),
        lambda m: unscaled(m.regressor_) * m.transformer_.scale_,
    ),
    "rfe": (RFE(LinearRegression(), n_features_to_select=3, step=9), lambda m: spread(m, m.estimator_.coef_)),
    "k best": (make_pipeline(SelectKBest(f_regression, k=4), LinearRegression()), lambda m: spread(m[0], m[1].coef_)),
    "refit": (make_pipeline(SelectFromModel(Lasso(0.2)), LinearRegression()), lambda m: spread(m[0], m[1].coef_)),
    "voting": (
        VotingRegressor([("a", Lasso(0.1)), ("b", Lasso(0.3))]),
        lambda m: np.mean([each.coef_ for each in m.estimators_], axis=0),
    ),
    "bagging": (
        BaggingRegressor(Lasso(0.2), 3, random_state=0),
        lambda m: np.mean([each.coef_ for each in m.estimators_], axis=0),
    ),
}


@pytest.mark.parametrize(("model", "expected"), WRAPPED.values(), ids=WRAPPED)
def test_a_wrapper_has_the_coefficients_of_its_parts(model, expected):
    given = X.copy()
    coef = coefficients_of(model.fit(X.copy(), y), given)
    assert 3 <= np.count_nonzero(coef) < 30 and np.array_equal(given, X)
    np.testing.assert_allclose(coef, expected(model), rtol=1e-9)  # so zeros are exact


@pytest.mark.parametrize(
    "data",
    [X * np.logspace(-8, 8, 30), X + 1e7, (X + 100).astype(np.float32), np.c_[X, np.zeros(80), np.ones(80)]],
    ids=["scales", "means", "float32", "constant"],
)
def test_awkward_columns_keep_their_coefficients(data):
    model = scaled_lasso().fit(data, y + 1000)
    np.testing.assert_allclose(coefficients_of(model, data), unscaled(model), rtol=1e-6)


def test_sparse_columns_keep_their_coefficients():
    data = sparse.csc_array(X * (abs(X) > 1))
    model = make_pipeline(MaxAbsScaler(), Lasso(0.02)).fit(data, y)
    assert model[1].coef_.any()
    np.testing.assert_allclose(coefficients_of(model, data), unscaled(model), rtol=1e-9)


class Standardising:
    """Its `coef_` is that of the scaled columns, and it counts the rows that it predicts."""

    def fit(self, X, y):
        self.inner, self.rows = scaled_lasso().fit(X, y), 0
        self.coef_ = self.inner[1].coef_
        return self

    def predict(self, X):
        self.rows += X.shape[0]
        return self.inner.predict(X)


def test_coefficients_in_other_units_are_not_believed_and_few_rows_find_the_true_ones():
    wide = make_problem(60, 5000, 2, noise=0.1)
    model = Standardising().fit(wide.X, wide.y)
    np.testing.assert_allclose(coefficients_of(model, wide.X), unscaled(model.inner), rtol=1e-9)
    assert model.rows < 1000


@pytest.mark.parametrize(
    "model",
    [
        DecisionTreeRegressor(max_depth=1),
        KNeighborsRegressor(),
        PoissonRegressor(),
        make_pipeline(PolynomialFeatures(), Lasso(0.01)),
        TransformedTargetRegressor(Lasso(0.01), func=np.log, inverse_func=np.exp),
    ],
)
def test_a_model_that_is_not_linear_has_no_coefficients(model):
    assert coefficients_of(model.fit(X, y + 10), X) is None


def test_iterations_are_those_of_the_final_estimator():
    search = GridSearchCV(TransformedTargetRegressor(scaled_lasso()), {}, cv=2).fit(X, y)
    assert iterations_of(search) == search.best_estimator_.regressor_[1].n_iter_ > 1
    assert iterations_of(BaggingRegressor(Lasso(), 2).fit(X, y)) is None


def rows_on(problem, solvers):
    return pd.DataFrame(measure(solver, problem_task(problem, 50), 1) for solver in resolve_solvers(solvers))


def test_a_wrapped_solver_scores_as_the_bare_one():
    rows = rows_on(PROBLEM, [Lasso(0.1), GridSearchCV(Lasso(), {"alpha": [0.1]}, cv=2)])
    bare, wrapped = rows[["squared_error", "relative_risk", "n_nonzero", "precision", "n_iter"]].to_numpy()
    np.testing.assert_allclose(wrapped, bare)


@pytest.mark.parametrize(("options", "shown"), [({}, False), ({"design": "toeplitz", "correlation": 0.7}, True)])
def test_the_relative_risk_is_summarised_and_shown_where_it_says_something_new(options, shown):
    problem = make_problem(80, 30, 3, **options)
    table = summarise(rows_on(problem, [Lasso(0.1), Lasso(100)]))
    risk = problem.relative_risk(Lasso(0.1).fit(problem.X, problem.y).coef_)
    assert list(table["relative_risk"]) == pytest.approx([risk, 1])
    assert ("relative_risk" in [column.name for column in sheets(table)[0].columns]) == shown


def test_the_features_of_a_wrapped_solver_are_written():
    solvers = resolve_solvers(WRAPPED["refit"][0])
    data = Observations(10 * X, y, list(range(30)))
    features = analyse(solvers[0], data, [Details(set(), (y, y))], "continuous", 0).features.sort_values("feature")
    assert list(features["feature"]) == list(PROBLEM.support)
    np.testing.assert_allclose(features["coefficient"], PROBLEM.coef[PROBLEM.support] / 10, rtol=0.2)


def test_a_wrapped_fit_that_selects_nothing_is_scored_and_the_mean_is_not():
    rows = rows_on(PROBLEM, [make_pipeline(StandardScaler(), Lasso(100)), "mean"])
    np.testing.assert_array_equal(rows["n_nonzero"], [0, np.nan])
