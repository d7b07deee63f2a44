"""`plot_path` and `plot_cv` draw what each estimator holds."""

import numpy as np
import pytest
from matplotlib.figure import Figure
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import sparsebench as sb

PROBLEM = sb.make_problem(100, 20, 2, noise=0.3)
MODELS = [
    sb.HadamardGDCV(),
    sb.HadamardGD(store_path=True),
    sb.Boosting(store_path=True),
    sb.LassoCV(alphas=20),
    sb.LassoCV(alphas=20, relax=True),
    sb.ElasticNetCV(alphas=20, l1_ratio=[0.1, 0.9]),
    sb.SparseLogisticRegressionCV(alphas=20, l1_ratio=[0.5, 1]),
    make_pipeline(StandardScaler(), sb.SparsePoissonRegressorCV(alphas=20)),
]


@pytest.mark.parametrize("model", MODELS, ids=lambda model: type(model).__name__)
def test_the_true_features_are_named_first_and_the_curve_falls(model):
    kind = type(model).__name__
    y = PROBLEM.y > 0 if "Logistic" in kind else np.exp(PROBLEM.y / 2) if kind == "Pipeline" else PROBLEM.y
    path, curve = (figure := Figure()).subplots(2)
    assert sb.plot_path(model.fit(PROBLEM.X, y), path, [f"_${j}^^$" for j in range(20)]) is path
    assert {text.get_text() for text in path.get_legend().get_texts()[:2]} == {f"_${j}^^$" for j in PROBLEM.support}
    errors = sb.plot_cv(model, curve).lines[-1].get_ydata()
    assert np.nanmin(errors) < 0.6 * errors[0]
    figure.draw_without_rendering()


def test_the_curve_is_that_of_the_chosen_variant():
    model = sb.ElasticNetCV(alphas=20, l1_ratio=[0.1, 0.9, 0.5]).fit(PROBLEM.X, PROBLEM.y)
    alphas, errors = sb.plot_cv(model, Figure().subplots()).lines[-1].get_data()
    assert (alphas[errors.argmin()], errors.min()) == (model.alpha_, model.mse_path_.mean(axis=2).min())
    np.testing.assert_allclose(model.mean_coef_path_[[errors.argmin()]].toarray()[0], model.coef_, atol=0.02)


@pytest.mark.parametrize(("model", "words"), [(sb.HadamardGD(), "store_path=True"), (sb.Lasso(), "has no path")])
def test_a_model_without_a_path_says_so(model, words):
    with pytest.raises(ValueError, match=words):
        sb.plot_path(model.fit(PROBLEM.X, PROBLEM.y))
