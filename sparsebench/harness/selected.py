"""The features that the best solver of a comparison selects."""

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.preprocessing import StandardScaler

from sparsebench.harness.measure import in_order
from sparsebench.harness.metrics import is_nonzero
from sparsebench.harness.solvers import Solver
from sparsebench.problems.files import Dataset


def selected_features(table: pd.DataFrame, solvers: list[Solver], data: Dataset) -> pd.DataFrame:
    """Refit on all rows the linear solver of least test error that drops any feature, or if none does, of any.

    A row a non-zero coefficient, the most influential first.
    """
    linear = table.dropna(subset="n_nonzero") if "n_nonzero" in table else table[:0]
    if linear.empty:
        raise ValueError("No solver gave coefficients, so there are no features to write.")
    selecting = linear[linear["n_nonzero"] < 0.95 * len(data.names)]
    best = (linear if selecting.empty else selecting).sort_values("test_mse")["solver"].iloc[0]
    solver, scaler = {s.name: s for s in solvers}[best], StandardScaler(with_mean=not sparse.issparse(data.X))
    X = in_order(scaler.fit_transform(data.X), solver.order)
    model = solver.make_for(X, data.y)
    model.fit(X, data.y.copy())
    coef = np.ravel(model.coef_)
    columns = {"feature": data.names, "coefficient": coef / scaler.scale_, "standardised": coef, "solver": best}
    return pd.DataFrame(columns)[is_nonzero(coef)].sort_values("standardised", key=abs, ascending=False)
