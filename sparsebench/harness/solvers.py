"""The named solvers. One line here puts a solver in `compare`, the contract tests and asv."""

import ast
import sys
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from importlib import import_module
from pathlib import Path
from typing import Any

from sklearn.base import clone

from sparsebench.common import Array, Matrix, check_choice
from sparsebench.harness.metrics import fixed_alpha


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

    @property
    def ours(self) -> bool:
        """Whether it is one of this package's estimators."""
        return isinstance(self.source, str) and self.source.startswith("sparsebench:")

    def make(self, **overrides: Any) -> Any:
        """A new, unfitted estimator."""
        if not isinstance(self.source, str):
            return clone(self.source, safe=False)
        module, _, name = self.source.partition(":")
        return getattr(import_module(module), name)(**{**self.parameters, **overrides})

    def make_for(self, X: Matrix, y: Array) -> Any:
        """As `make`, with the alpha that a fixed-alpha Lasso is given on this data."""
        return self.make(alpha=fixed_alpha(X, y)) if self.fixed_alpha else self.make()


def _lasso(name: str, source: str, description: str, headline: bool = False, **parameters: Any) -> Solver:
    return Solver(name, source, f"{description}, at alpha_max / 10", parameters, headline, "F", fixed_alpha=True)


_SKLEARN = "sklearn.linear_model"
_PEERS = "sparsebench.harness.peers"
_BRIDGE = "sparsebench.harness.bridge.regressors"
_NAMED = [
    Solver("hadamard-cv", "sparsebench:HadamardGDCV", "Hadamard flow, cross-validated", headline=True),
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
    _lasso("sklearn-lasso", f"{_SKLEARN}:Lasso", "scikit-learn's Lasso", headline=True, max_iter=100_000),
    Solver(
        "sklearn-lasso-cv",
        f"{_SKLEARN}:LassoCV",
        "scikit-learn's LassoCV, with 100 times its default limit on iterations",
        {"max_iter": 100_000},
        headline=True,
        order="F",
    ),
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
]
SOLVERS = {solver.name: solver for solver in _NAMED}


def default_solvers(generated: bool) -> list[str]:
    """The rows of the default table. On data, the last two show when sparsity does not help."""
    names = [solver.name for solver in _NAMED if solver.headline and (generated or not solver.oracle)]
    return names if generated else [*names, "ridge-cv", "mean"]


def resolve_solvers(solvers: Any) -> list[Solver]:
    """Solvers from names, "module:Class(name=value)" strings, regressors, or a mapping of labels to these."""
    if isinstance(solvers, str):
        solvers = split_solvers(solvers)
    elif not isinstance(solvers, Iterable) or hasattr(solvers, "fit"):
        solvers = [solvers]
    labelled = solvers.items() if isinstance(solvers, Mapping) else [(None, solver) for solver in solvers]
    resolved: dict[str, Solver] = {}
    for label, given in labelled:
        solver = _resolve(given)
        base = name = solver.name if label is None else str(label)
        copies = 1
        while name in resolved:
            copies += 1
            name = f"{base} ({copies})"
        resolved[name] = replace(solver, name=name)
    if not resolved:
        raise ValueError("No solver was given.")
    return list(resolved.values())


def split_solvers(text: str) -> list[str]:
    """At the commas that are outside brackets."""
    parts: list[str] = []
    for piece in text.split(","):
        if parts and parts[-1].count("(") > parts[-1].count(")"):
            parts[-1] += f",{piece}"
        else:
            parts.append(piece)
    return [part.strip() for part in parts if part.strip()]


def _resolve(given: Any) -> Solver:
    if isinstance(given, Solver):
        return given
    if not isinstance(given, str):
        if isinstance(given, type) or not (hasattr(given, "fit") and hasattr(given, "predict")):
            raise ValueError(f"A solver is a name, or an instance with fit and predict. Got {given!r}.")
        return Solver(type(given).__name__, given)
    if ":" not in given:
        check_choice("solver", given, SOLVERS)
        return SOLVERS[given]
    source, bracket, arguments = given.partition("(")
    try:
        call: Any = ast.parse(f"f({arguments if bracket else ')'}", mode="eval").body
        if call.args:
            raise ValueError("parameters must be given by name")
        parameters = {keyword.arg: ast.literal_eval(keyword.value) for keyword in call.keywords}
        solver = Solver(given.partition(":")[2], source.strip(), parameters=parameters)
        if str(Path.cwd()) not in sys.path:  # as `python -m` would
            sys.path.append(str(Path.cwd()))
        _resolve(solver.make())
    except Exception as error:
        raise ValueError(f"Cannot make the solver {given!r}: {type(error).__name__}: {error}") from error
    return solver
