"""The named solvers. One line here puts a solver in `compare`, the contract tests and asv."""

import inspect
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from importlib import import_module
from typing import Any

from sklearn.base import clone, is_classifier

from sparsebench.common import Array, Matrix, check_choice
from sparsebench.harness.formulas import OBSERVED, TRUTH, Formula
from sparsebench.harness.metrics import alpha_max, fixed_alpha

ORACLE = r"\boracle\b"  # in the name of every solver that is helped by the truth
_FIXED_BY_GAP = {"alpha", "tol", "fit_intercept", "positive"}  # the arguments that timing to a duality gap fixes
_ALPHA_TENTH = {"alpha": Formula("alpha_max / 10")}
_ANY_PROBLEM = dict.fromkeys(OBSERVED + TRUTH, 1) | {"n_samples": 100, "n_features": 100, "n_nonzero": 10}


@dataclass(frozen=True)
class Solver:
    """How to make an estimator, and how to run it fairly."""

    name: str
    source: Any  # "module:Class", or an estimator to clone
    description: str = ""
    parameters: Mapping[str, Any] = field(default_factory=dict)
    headline: bool = False  # in the default table, and in asv's full grid
    order: str = "C"  # the memory order that it prefers
    fixed_alpha: bool = False  # a Lasso that is given its alpha, and is timed to a duality gap
    oracle: bool = False  # is given the true support
    dense_only: bool = False
    max_samples: float = float("inf")
    outcome: str = "continuous"  # that it is made for; a regressor for this one may be run on the others too

    @property
    def ours(self) -> bool:
        """Whether it is one of this package's estimators."""
        return isinstance(self.source, str) and self.source.startswith("sparsebench:")

    @property
    def class_name(self) -> str:
        """The name of its estimator's class, whatever its label. Nothing is imported."""
        return self.source.partition(":")[2] if isinstance(self.source, str) else type(self.source).__name__

    @property
    def is_mean(self) -> bool:
        """Whether it predicts the training mean, and so uses no feature."""
        strategy = self.parameters.get("strategy", getattr(self.source, "strategy", "mean"))
        return self.class_name == "DummyRegressor" and strategy == "mean"

    @property
    def classifies(self) -> bool:
        """Whether it predicts labels."""
        if self.description:  # a named solver, which need not be installed
            return self.outcome == "binary"
        try:
            model = self.given(_ANY_PROBLEM).make()
        except Exception:  # which is reported where it is run
            return False
        return is_classifier(model) if hasattr(model, "__sklearn_tags__") else hasattr(model, "predict_proba")

    @property
    def formulas(self) -> dict[str, Formula]:
        """The arguments that depend on the problem."""
        return {name: value for name, value in self.parameters.items() if isinstance(value, Formula)}

    @property
    def told_truth(self) -> bool:
        """Whether it is given anything that only the maker of a problem knows."""
        return self.oracle or any(formula.names & set(TRUTH) for formula in self.formulas.values())

    def with_arguments(self, arguments: Mapping[str, Any]) -> "Solver":
        """The solver with these arguments too. A Lasso with an objective or `tol` of its own is not timed to a gap."""
        solver = self
        if self.fixed_alpha and _FIXED_BY_GAP & set(arguments):
            solver = replace(self, fixed_alpha=False, parameters={**self.parameters, **_ALPHA_TENTH})
        return replace(solver, parameters={**solver.parameters, **arguments})

    def given(self, known: Mapping[str, Any]) -> "Solver":
        """The solver with its formulas worked out from these values."""
        return self.with_arguments({name: formula.value(known) for name, formula in self.formulas.items()})

    def given_data(self, X: Matrix, y: Array, **known: Any) -> "Solver":
        """As `given`, with the values that the data shows."""
        if not self.formulas:
            return self
        return self.given(known | {"n_samples": X.shape[0], "n_features": X.shape[1], "alpha_max": alpha_max(X, y)})

    def make(self, **overrides: Any) -> Any:
        """A new, unfitted estimator."""
        if self.formulas:
            raise ValueError(f"{self.name} has arguments that depend on a problem, and was given none.")
        arguments = {**self.parameters, **overrides}
        if isinstance(self.source, str):
            return self._maker()(**arguments)
        model = clone(self.source, safe=False)
        return model.set_params(**arguments) if arguments else model

    def make_for(self, X: Matrix, y: Array) -> Any:
        """As `make`, with the alpha that a fixed-alpha Lasso is given on this data."""
        return self.make(alpha=fixed_alpha(X, y)) if self.fixed_alpha else self.given_data(X, y).make()

    def make_example(self) -> Any:
        """An estimator that shows whether it can be made. A wrong argument is refused with the nearest right one."""
        try:
            return self.given(_ANY_PROBLEM).make()
        except (TypeError, ValueError):
            for name in self.parameters:
                check_choice("argument", name, self._argument_names())
            raise

    def _maker(self) -> Any:
        module_name, _, name = self.source.partition(":")
        module = import_module(module_name)
        if not hasattr(module, name):
            check_choice("class", name, [known for known in dir(module) if not known.startswith("_")])
        return getattr(module, name)

    def _argument_names(self) -> list[str]:
        if not isinstance(self.source, str):
            return list(self.source.get_params())
        parameters = inspect.signature(self._maker()).parameters
        takes_any = any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values())
        return list(self.parameters if takes_any else parameters)


def _lasso(name: str, source: str, description: str, headline: bool = False, **parameters: Any) -> Solver:
    return Solver(name, source, f"{description}, at alpha_max / 10", parameters, headline, "F", fixed_alpha=True)


def _of_outcome(outcome: str, *solvers: Solver) -> list[Solver]:
    return [replace(solver, outcome=outcome, order="F") for solver in solvers]


_SKLEARN = "sklearn.linear_model"
_GENERALISED = "sparsebench.harness.generalised_peers"
_PEERS = "sparsebench.harness.peers"
_BRIDGE = "sparsebench.harness.bridge.regressors"
_NET = {"l1_ratio": 0.9, **_ALPHA_TENTH}
_NET_WORDS = "nine tenths l1, at the Lasso's alpha_max / 10"
_MAX_ITER = {"max_iter": 100_000}
_NAMED = [
    Solver("hadamard-cv", "sparsebench:HadamardGDCV", "Hadamard flow, cross-validated", headline=True),
    Solver("spike-slab", "sparsebench:SpikeSlabRegressor", "posterior mean under a learnt prior", headline=True),
    Solver("hadamard-increasing", "sparsebench:HadamardGD", "increasing steps, cross-validated stop", headline=True),
    Solver(
        "hadamard-constant",
        "sparsebench:HadamardGD",
        "constant steps, cross-validated stop",
        {"schedule": "constant"},
        True,
    ),
    Solver("hadamard-dense", "sparsebench:HadamardGD", "increasing steps on the dense engine", {"engine": "dense"}),
    Solver("hadamard-positive", "sparsebench:HadamardGD", "non-negative coefficients only", {"positive": True}),
    Solver("product", "sparsebench:ProductGD", "descent on w = a*b, cross-validated stop"),
    Solver("mirror-hyperbolic", "sparsebench:MirrorDescent", "hyperbolic entropy (EG+-), cross-validated stop"),
    Solver(
        "mirror-euclidean", "sparsebench:MirrorDescent", "plain descent, cross-validated stop", {"mirror": "euclidean"}
    ),
    Solver("boosting-l2", "sparsebench:Boosting", "L2 boosting, cross-validated stop"),
    Solver(
        "boosting-stagewise", "sparsebench:Boosting", "forward stagewise, cross-validated stop", {"method": "stagewise"}
    ),
    Solver(
        "boosting-steepest", "sparsebench:Boosting", "l1 steepest descent, cross-validated stop", {"method": "steepest"}
    ),
    Solver("online", "sparsebench:OnlineSparseRegressor", "the streaming default, given all rows at once"),
    Solver("eg", "sparsebench:ExponentiatedGradient", "EG+-, one pass"),
    Solver("boa", "sparsebench:BOA", "Bernstein online aggregation, one pass"),
    Solver("saew", "sparsebench:SAEW", "sparse accelerated exponential weights, one pass"),
    Solver("saew-calibrated", "sparsebench:CalibratedSAEW", "a mixture of 18 SAEW runs, one pass"),
    Solver("rda", "sparsebench:RDA", "l1 dual averaging, one pass"),
    Solver("seqsew", "sparsebench:SeqSEW", "exponential weights under a sparsity prior, sampled"),
    Solver("screening", "sparsebench:ExponentialScreening", "exponential screening, sampled"),
    _lasso("lasso-ista", "sparsebench:Lasso", "proximal gradient steps", solver="ista"),
    _lasso("lasso-fista", "sparsebench:Lasso", "accelerated proximal steps", solver="fista"),
    _lasso("lasso-hoff", "sparsebench:Lasso", "Hoff's alternating ridge regressions", solver="hoff"),
    _lasso("lasso-lars", "sparsebench:Lasso", "the LARS path", solver="lars"),
    _lasso("lasso", "sparsebench:Lasso", "coordinate descent", headline=True),
    Solver("lasso-cv", "sparsebench:LassoCV", "the Lasso, cross-validated", headline=True, order="F"),
    Solver("lasso-relaxed", "sparsebench:LassoCV", "the relaxed Lasso, cross-validated", {"relax": True}, order="F"),
    Solver("enet", "sparsebench:ElasticNet", f"the elastic net, {_NET_WORDS}", _NET, order="F"),
    Solver("enet-cv", "sparsebench:ElasticNetCV", "the elastic net, half l1, cross-validated", order="F"),
    _lasso("sklearn-lasso", f"{_SKLEARN}:Lasso", "scikit-learn's Lasso", headline=True, max_iter=100_000),
    Solver(
        "sklearn-lasso-cv",
        f"{_SKLEARN}:LassoCV",
        "scikit-learn's LassoCV, with 100 times its default limit on iterations",
        _MAX_ITER,
        headline=True,
        order="F",
    ),
    Solver("sklearn-enet", f"{_SKLEARN}:ElasticNet", f"scikit-learn's, {_NET_WORDS}", _NET | _MAX_ITER, order="F"),
    Solver("sklearn-enet-cv", f"{_SKLEARN}:ElasticNetCV", "scikit-learn's, run to convergence", _MAX_ITER, order="F"),
    Solver(
        "oracle-least-squares",
        f"{_SKLEARN}:LinearRegression",
        "least squares on the true support; generated problems only",
        headline=True,
        oracle=True,
    ),
    Solver(
        "ridge-cv",
        f"{_SKLEARN}:RidgeCV",
        "scikit-learn's RidgeCV over 25 penalties from 1e-5 to 1e7",
        {"alphas": [10 ** (power / 2) for power in range(-10, 15)]},
    ),
    Solver("mean", "sklearn.dummy:DummyRegressor", "predicts the training mean"),
    Solver("sklearn-omp-cv", f"{_PEERS}:TunedOMP", "scikit-learn's, up to n / 3 columns", order="F", dense_only=True),
    Solver("sklearn-lars-cv", f"{_SKLEARN}:LassoLarsCV", "scikit-learn's", order="F", dense_only=True),
    Solver(
        "sklearn-sgd",
        f"{_SKLEARN}:SGDRegressor",
        "one epoch, l1",
        {"penalty": "l1", "max_iter": 1, "tol": None, "random_state": 0},
    ),
    Solver("river-ftrl", f"{_PEERS}:RiverFTRL", "river's FTRL-Proximal, one pass, l1 tuned", dense_only=True),
    _lasso("celer-lasso", "celer:Lasso", "celer's Lasso"),
    _lasso("skglm-lasso", "skglm:Lasso", "skglm's Lasso"),
    Solver("skglm-mcp", f"{_PEERS}:TunedMCP", "skglm's MCP, cross-validated", order="F"),
    # Its default search grows with n: one fit at 20,000 x 500 takes minutes.
    Solver("abess", f"{_PEERS}:Abess", "abess's best subset by EBIC, up to n / 3", order="F", max_samples=10_000),
    Solver("glmnet-cv", f"{_BRIDGE}:GlmnetCV", "R's cv.glmnet, five folds; needs Rscript", order="F"),
    Solver("glmnet-relaxed", f"{_BRIDGE}:GlmnetRelaxed", "R's cv.glmnet(relax = TRUE); needs Rscript", order="F"),
    _lasso("glmnet-lasso", f"{_BRIDGE}:GlmnetLasso", "R's glmnet"),
    Solver("adelie-cv", f"{_BRIDGE}:AdelieCV", "adelie's cv_grpnet; needs a Python of its own", order="F"),
    _lasso("adelie-lasso", f"{_BRIDGE}:AdelieLasso", "adelie's grpnet"),
    *_of_outcome(
        "binary",
        Solver("logistic-cv", "sparsebench:SparseLogisticRegressionCV", "l1 logistic, cross-validated", headline=True),
        Solver(
            "logistic", "sparsebench:SparseLogisticRegression", "l1 logistic, at alpha_max / 10", _ALPHA_TENTH, True
        ),
        Solver("sklearn-logistic-cv", f"{_GENERALISED}:sklearn_logistic_cv", "scikit-learn's, l1", headline=True),
        Solver("sklearn-saga-cv", f"{_GENERALISED}:sklearn_logistic_cv", "the same by saga", {"solver": "saga"}),
        Solver("sklearn-ridge-logistic", f"{_SKLEARN}:LogisticRegression", "scikit-learn's default", _MAX_ITER, True),
        Solver("glmnet-logistic-cv", f"{_BRIDGE}:GlmnetLogisticCV", "R's cv.glmnet, binomial; needs Rscript"),
    ),
    *_of_outcome(
        "count",
        Solver("poisson-cv", "sparsebench:SparsePoissonRegressorCV", "l1 Poisson, cross-validated", headline=True),
        Solver("poisson", "sparsebench:SparsePoissonRegressor", "l1 Poisson, at alpha_max / 10", _ALPHA_TENTH, True),
        Solver("sklearn-ridge-poisson", f"{_SKLEARN}:PoissonRegressor", "scikit-learn's default", _MAX_ITER, True),
        Solver("glmnet-poisson-cv", f"{_BRIDGE}:GlmnetPoissonCV", "R's cv.glmnet, Poisson; needs Rscript"),
    ),
]
_ONLY_ON_PROBLEMS = ("oracle-least-squares", "hadamard-constant")  # on real columns the second takes most of the time
SOLVERS = {solver.name: solver for solver in _NAMED}


def default_solvers(generated: bool, outcome: str = "continuous") -> list[str]:
    """The rows of the default table. On data, ridge and the mean show when sparsity does not help."""
    names = [solver.name for solver in _NAMED if solver.headline and solver.outcome == outcome]
    if generated:
        return names
    names = [name for name in names if name not in _ONLY_ON_PROBLEMS]
    return [*names, "ridge-cv", "mean"] if outcome == "continuous" else [*names, "mean"]
