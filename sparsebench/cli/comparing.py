"""The work of `sparsebench compare`, apart from its options so that `--help` need not import it."""

from collections import defaultdict
from collections.abc import Iterable
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd
import typer

from sparsebench.cli.output import Format, print_table, print_text, progress
from sparsebench.harness.analysis import analyse, makes_own_columns
from sparsebench.harness.choice import choose
from sparsebench.harness.comparison import compare_on
from sparsebench.harness.isolation import resolve_apart
from sparsebench.harness.measure import Details, Row
from sparsebench.harness.solvers import Solver, default_solvers
from sparsebench.harness.store import to_csv, write_atomically
from sparsebench.harness.summary import SCORED
from sparsebench.harness.tasks import Task, announce, fold_tasks, problem_task
from sparsebench.problems.generator import make_problem
from sparsebench.problems.observations import Observations


class Run(NamedTuple):
    """The options that hold with a file and without one."""

    solvers: list[Solver] | None
    form: Format
    seed: int
    threads: int
    timeout: float | None

    def on_problems(self, options: dict[str, Any], n_seeds: int) -> pd.DataFrame:
        """Print the table for draws of `make_problem(**options)`."""
        tasks = (problem_task(make_problem(**options, random_state=self.seed + s)) for s in range(n_seeds))
        title = "{design} design, n = {n_samples}, d = {n_features}, k = {n_nonzero}".format(**options)
        return self._compare(tasks, n_seeds, self._solvers(True, options["outcome"]), title)[0]

    def on_data(
        self,
        file: Path,
        data: Observations,
        outcome: str | None,
        folds: int,
        features_out: Path | None,
        out: Path | None,
    ) -> pd.DataFrame:
        """Print the table and the choice, and write what is asked for."""
        if data.y.size < folds:
            raise ValueError(f"{file} has {data.y.size} rows, fewer than the {folds} folds.")
        if out:
            from sparsebench.report.analysis import check_folder, write_analysis

            check_folder(out, file)
        kind, notes = announce(data, outcome)
        solvers = self._solvers(False, kind)
        by = "" if data.dependence is None else " in time" if data.dependence.is_time else " by group"
        title = f"{file.name}: {data.y.size} rows, {len(data.names)} features, {folds} folds{by}"

        tasks = fold_tasks(data, file.name, folds, self.seed, outcome=kind)
        table, details = self._compare((task._replace(keeps_details=True) for task in tasks), folds, solvers, title)
        scored = [solver for solver, status in zip(solvers, table["status"], strict=True) if status in SCORED]
        choice = choose(table, solvers, [solver.name for solver in scored if makes_own_columns(solver, data)])
        print_text(choice.reason, err=self.form != Format.table)
        if features_out or out:
            if choice.solver is None:
                raise ValueError(choice.reason)
            analysis = analyse(
                next(s for s in solvers if s.name == choice.solver), data, details[choice.solver], kind, self.seed
            )
            if features_out:
                write_atomically(features_out, to_csv(analysis.features))
            if out:
                typer.echo(f"Report: {write_analysis(out, title, table, choice.reason, notes, analysis)}", err=True)
        return table

    def _solvers(self, generated: bool, outcome: str) -> list[Solver]:
        return self.solvers or resolve_apart(default_solvers(generated, outcome), self.timeout)

    def _compare(
        self, tasks: Iterable[Task], n_tasks: int, solvers: list[Solver], title: str
    ) -> tuple[pd.DataFrame, dict[str, list[Details]]]:
        """Print the table. Also returns each solver's details, on the tasks that keep them."""
        details: dict[str, list[Details]] = defaultdict(list)
        done = count(1)

        def on_task(rows: list[Row]) -> None:
            for row in rows:
                if "details" in row:
                    details[row["solver"]].append(row.pop("details"))
            update(next(done), n_tasks)

        with progress("compare") as update:
            table = compare_on(tasks, solvers, self.threads, self.timeout, on_task)
        print_table(table, self.form, title)
        return table, details
