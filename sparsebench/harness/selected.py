"""The features that the best solver of a comparison selects."""

import numpy as np
import pandas as pd

from sparsebench.common import Array, Matrix
from sparsebench.harness.coefficients import coefficients_of, selected_by
from sparsebench.harness.isolation import SolverProcess, is_foreign
from sparsebench.harness.measure import describe, in_order
from sparsebench.harness.metrics import is_nonzero
from sparsebench.harness.printing import prints_to_stderr
from sparsebench.harness.solvers import Solver
from sparsebench.harness.summary import prediction_error
from sparsebench.harness.tasks import standardised
from sparsebench.harness.worker import Lost
from sparsebench.problems.files import Dataset


def _coefficients(solver: Solver, X: Matrix, y: Array) -> Array:
    y = (y == y.max()).astype(float) if solver.classifies else y
    model = solver.make_for(X, y)
    with prints_to_stderr():
        model.fit(in_order(X, solver.order), y)
        coef = coefficients_of(model, X)
    if coef is None:
        raise ValueError("its predictions are not linear in the features")
    return selected_by(model, coef)


def selected_features(table: pd.DataFrame, solvers: list[Solver], data: Dataset, seed: int = 0) -> pd.DataFrame:
    """Refit on all rows the linear solver of least test error that drops any feature, or if none does, of any.

    A row a non-zero coefficient, the most influential first. The rows are shuffled by `seed`, as in the folds.
    """
    linear = table.dropna(subset="n_nonzero") if "n_nonzero" in table else table[:0]
    if linear.empty:
        raise ValueError("No solver gave coefficients, so there are no features to write.")
    selecting = linear[linear["n_nonzero"] < 0.95 * len(data.names)]
    best = (linear if selecting.empty else selecting).sort_values(prediction_error(table))["solver"].iloc[0]
    solver = {s.name: s for s in solvers}[best]
    rows = np.random.default_rng(seed).permutation(data.y.size)
    X, scaler = standardised(data.X[rows])
    refit = solver, X, data.y[rows]
    try:
        coef = SolverProcess.shared().call(_coefficients, *refit) if is_foreign(solver) else _coefficients(*refit)
    except Exception as error:
        reason = error if isinstance(error, Lost) else f"failed: {describe(error)}"
        raise ValueError(f"There are no features to write. The refit of {best} on all rows {reason}") from error
    columns = {"feature": data.names, "coefficient": coef / scaler.scale_, "standardised": coef, "solver": best}
    return pd.DataFrame(columns)[is_nonzero(coef)].sort_values("standardised", key=abs, ascending=False)
