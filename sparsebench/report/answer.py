"""The sentences that open the report: who wins, and by how much."""

import numpy as np
import pandas as pd

from sparsebench.report.tables import heading, show


def winners(table: pd.DataFrame) -> list[str]:
    """From a table of solvers by problem: the most accurate and the fastest.

    Solvers are ranked by the geometric mean of their ratios, over the problems that all of them have.
    """
    measure = next((name for name in ("squared_error", "test_mse") if name in table), None)
    if measure is None:
        return []
    keys = list(table.columns[: table.columns.get_loc("solver")])
    table = table[~table["solver"].str.startswith("oracle") & table["solver"].ne("mean")]
    table = table.assign(problem=table.groupby(keys, dropna=False).ngroup() if keys else 0).dropna(subset=measure)
    wide = np.log(table.pivot(index="problem", columns="solver", values=[measure, "seconds"]).clip(lower=1e-300))
    wide = wide.dropna()
    if wide.empty:
        return []
    error, seconds = np.exp(wide[measure].mean()), np.exp(wide["seconds"].mean())
    baselines = [name for name in ("sklearn-lasso-cv", "sklearn-lasso") if name in error]

    def versus(solver: str) -> str:
        others = [name for name in baselines if name != solver]
        if not others:
            return f"{solver}, with {heading(measure)} {show(error[solver])} in {show(seconds[solver])} s."
        ratios = [
            f"against {name}, {_times(error[solver] / error[name], 'lower', 'higher')} {heading(measure)} "
            f"and {_times(seconds[solver] / seconds[name], 'faster', 'slower')}"
            for name in others
        ]
        return f"{solver} ({'; '.join(ratios)})."

    return [f"Lowest error: {versus(error.idxmin())}", f"Least time: {versus(seconds.idxmin())}"]


def _times(ratio: float, below: str, above: str) -> str:
    return f"{show(1 / ratio)}x {below}" if ratio < 1 else f"{show(ratio)}x {above}"
