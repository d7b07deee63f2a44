"""`sparsebench compare`."""

from itertools import count
from typing import Annotated, Any

import typer

from sparsebench.cli.output import Format, print_table, progress


def compare(
    solvers: Annotated[
        str | None, typer.Option(help="Comma-separated names, or module:Class(name=value) for your own.")
    ] = None,
    form: Annotated[Format, typer.Option("--format")] = Format.table,
    n_samples: Annotated[int, typer.Option("--n-samples", "-n", help="Rows of the generated problem.")] = 300,
    n_features: Annotated[int, typer.Option("--n-features", "-d", help="Its columns.")] = 3000,
    n_nonzero: Annotated[int, typer.Option("--n-nonzero", "-k", help="Its non-zero coefficients.")] = 10,
    design: Annotated[str, typer.Option(help="See `sparsebench list`.")] = "gaussian",
    correlation: Annotated[float | None, typer.Option(help="For the correlated designs.")] = None,
    density: Annotated[float | None, typer.Option(help="For the sparse design.")] = None,
    signal: Annotated[str, typer.Option(help="See `sparsebench list`.")] = "equal",
    amplitude: Annotated[float, typer.Option(help="The largest coefficient.")] = 1.0,
    noise: Annotated[float, typer.Option(help="The standard deviation of the noise.")] = 1.0,
    seed: Annotated[int, typer.Option(min=0, help="The first seed.")] = 0,
    seeds: Annotated[int, typer.Option(min=1, help="Generated problems to take medians over.")] = 3,
    threads: Annotated[int, typer.Option(min=1, help="Threads for each solver.")] = 1,
    timeout: Annotated[float | None, typer.Option(help="Seconds allowed for one solver on one problem.")] = None,
) -> None:
    """Print one table of solvers: time, error and sparsity, beside scikit-learn's Lasso."""
    from sparsebench.problems.generator import check_problem, make_problem

    options: dict[str, Any] = {"design": design, "correlation": correlation, "density": density}
    options |= {"signal": signal, "amplitude": amplitude, "noise": noise}
    shape = (n_samples, n_features, n_nonzero)
    check_problem(*shape, **options)

    from sparsebench.harness.comparison import compare_on
    from sparsebench.harness.solvers import default_solvers, resolve_solvers
    from sparsebench.harness.summary import anything_measured
    from sparsebench.harness.tasks import problem_task

    chosen = resolve_solvers(default_solvers(True) if solvers is None else solvers)
    tasks = (problem_task(make_problem(*shape, **options, random_state=s)) for s in range(seed, seed + seeds))
    with progress("compare") as update:
        done = count(1)
        table = compare_on(tasks, chosen, threads, timeout, lambda: update(next(done), seeds))
    print_table(table, form, f"{design} design, n = {n_samples}, d = {n_features}, k = {n_nonzero}")
    raise typer.Exit(0 if anything_measured(table) else 2)
