"""Running a study from Python."""

import sys
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

from sparsebench.cli.output import progress
from sparsebench.common import check_choice
from sparsebench.estimators.parameters import COUNT, check_parameters, one_of
from sparsebench.harness.sources import IMPORTS
from sparsebench.harness.store import finished_cells
from sparsebench.studies import select_studies
from sparsebench.studies.files import as_study
from sparsebench.studies.runner import Options, measure_study
from sparsebench.studies.study import Study
from sparsebench.studies.sweep import Sweep


def run_study(
    study: Sweep | Study | str | Path,
    out: str | Path | None = None,
    *,
    table: str = "rows",
    name: str = "study",
    size: str = "quick",
    jobs: int = 1,
    threads: int = 1,
    scheduler: str | None = None,
    fresh: bool = False,
) -> pd.DataFrame:
    """Run a study as `sparsebench run` does, and return its rows.

    Parameters
    ----------
    study : Sweep, Study, str or Path
        The study, a built-in study's name, or the path of a .toml or .py file.
    out : str or Path, default=None
        A results folder, which gets the tables, figures and page, and whose finished cells are reused. Without one,
        everything is measured and nothing is kept.
    table : str, default="rows"
        What to return: "rows", "claims", or one of the study's tables, such as "solvers", "curves" or "exponents".
    name : str, default="study"
        The name of its files in `out`, unless it has a name of its own.
    size : {"quick", "full"}, default="quick"
        "full" uses the sizes of the papers.
    jobs : int, default=1
        The cells to run at once, on local processes.
    threads : int, default=1
        The threads for each solver.
    scheduler : str, default=None
        The address of a Dask cluster to run the cells on.
    fresh : bool, default=False
        Whether to measure finished cells again.

    Returns
    -------
    DataFrame
        The chosen `table`.

    Examples
    --------
    >>> from sparsebench import Sweep
    >>> sweep = Sweep(solvers=["lasso-cv"], problems=[{"n_samples": 50, "n_features": 80, "n_nonzero": [2, 4]}])
    >>> run_study(sweep)["true_nonzero"].tolist()
    [2, 2, 2, 4, 4, 4]
    """
    if IMPORTS.active:  # each process that imports the study would run it, and start another
        raise ValueError('In a file that is imported, call run_study under `if __name__ == "__main__":`.')
    options = Options(size, threads, jobs, scheduler, fresh)
    check_parameters("run_study", options._asdict(), size=one_of("quick", "full"), threads=COUNT, jobs=COUNT)
    if isinstance(study, str | Path):
        chosen = select_studies([str(study)])
    else:
        declared = as_study(study, Path.cwd())
        chosen = {name: declared._replace(title=declared.title or name)}
    if len(chosen) > 1:
        raise ValueError("run_study runs one study at a time.")
    [(name, one)] = chosen.items()

    with ExitStack() as stack:
        folder = Path(stack.enter_context(TemporaryDirectory()) if out is None else out)
        finished = stack.enter_context(finished_cells(folder))
        with progress(name) as update:
            outcome = measure_study(name, one, folder, finished, options, update)
        if out is not None:
            from sparsebench.report.page import write_report

            write_report(folder)
    for fault in outcome.faults:
        print(f"{name}: {fault}", file=sys.stderr)
    tables = {"rows": outcome.rows, "claims": outcome.claims, **outcome.data, **outcome.tables}
    check_choice("table", table, tables)
    return tables[table]
