"""`sparsebench compare`."""

from itertools import count
from pathlib import Path
from typing import Annotated, Any

import typer

from sparsebench.cli.output import Format, print_table, progress

_FOR_FILES = ("target", "drop", "keep", "separator", "decimal", "encoding", "folds", "features_out")
_SHAPE = ("n_samples", "n_features", "n_nonzero")
_FOR_PROBLEMS = (*_SHAPE, "design", "correlation", "density", "signal", "amplitude", "layout", "noise", "snr")


def compare(
    context: typer.Context,
    file: Annotated[Path | None, typer.Argument(help="Your data. Without it, a problem is generated.")] = None,
    solvers: Annotated[str | None, typer.Option(help="Comma-separated names, or module:Class(name=value).")] = None,
    outcome: Annotated[str | None, typer.Option(help="continuous, binary or count. Two values are binary.")] = None,
    form: Annotated[Format, typer.Option("--format")] = Format.table,
    seed: Annotated[int, typer.Option(min=0, help="Of the folds, or of the first problem.")] = 0,
    threads: Annotated[int, typer.Option(min=1, help="Threads for each solver.")] = 1,
    timeout: Annotated[float | None, typer.Option(help="Seconds allowed for one solver on one fold.")] = None,
    target: Annotated[str | None, typer.Option(help="File: the column to predict, or a .npy of y.")] = None,
    drop: Annotated[list[str] | None, typer.Option(help="File: a column to leave out. Repeatable.")] = None,
    keep: Annotated[list[str] | None, typer.Option(help="File: a feature that looks like an index.")] = None,
    separator: Annotated[str | None, typer.Option(help="File: the character between fields.")] = None,
    decimal: Annotated[str | None, typer.Option(help="File: the decimal mark, '.' or ','.")] = None,
    encoding: Annotated[str, typer.Option(help="File: its text encoding.")] = "utf-8-sig",
    folds: Annotated[int, typer.Option(min=2, help="File: folds of the cross-validation.")] = 5,
    features_out: Annotated[Path | None, typer.Option(help="File: a CSV for the best model's features.")] = None,
    n_samples: Annotated[int, typer.Option("--n-samples", "-n", help="Problem: rows.")] = 300,
    n_features: Annotated[int, typer.Option("--n-features", "-d", help="Problem: columns.")] = 3000,
    n_nonzero: Annotated[int, typer.Option("--n-nonzero", "-k", help="Problem: non-zero coefficients.")] = 10,
    design: Annotated[str, typer.Option(help="Problem: see `sparsebench list`.")] = "gaussian",
    correlation: Annotated[float | None, typer.Option(help="Problem: for the correlated designs.")] = None,
    density: Annotated[float | None, typer.Option(help="Problem: for the sparse design.")] = None,
    signal: Annotated[str, typer.Option(help="Problem: see `sparsebench list`.")] = "equal",
    amplitude: Annotated[float, typer.Option(help="Problem: the largest coefficient.")] = 1.0,
    layout: Annotated[str, typer.Option(help="Problem: see `sparsebench list`.")] = "random",
    noise: Annotated[float | None, typer.Option(help="Problem: the noise's standard deviation; 1 by default.")] = None,
    snr: Annotated[float | None, typer.Option(help="Problem: signal over noise variance, in place of --noise.")] = None,
    seeds: Annotated[int, typer.Option(min=1, help="Problem: draws to take medians over.")] = 3,
) -> None:
    """Print one table of solvers: time, error and sparsity, with standard errors, ties and ratios to the Lasso."""
    for name in (*_FOR_PROBLEMS, "seeds") if file else _FOR_FILES:
        if getattr(context.get_parameter_source(name), "name", "") == "COMMANDLINE":
            raise ValueError(f"--{name.replace('_', '-')} applies only {'without' if file else 'with'} a FILE.")
    if timeout or ":" in (solvers or ""):
        from sparsebench.harness.head_start import started_early

        context.with_resource(started_early(threads))
    from sparsebench.problems.generator import check_problem, make_problem

    options: dict[str, Any] = {name: context.params[name] for name in _FOR_PROBLEMS}
    options["outcome"] = outcome or "continuous"
    if not file:
        check_problem(**options)
    elif features_out and (features_out.resolve() == file.resolve() or not features_out.parent.is_dir()):
        raise ValueError("--features-out must be in a folder that exists, and must not be the data file.")

    from sparsebench.engines.threads import limit_threads
    from sparsebench.harness.comparison import check_limits, compare_on
    from sparsebench.harness.isolation import is_foreign, isolating, resolve_apart
    from sparsebench.harness.selected import selected_features
    from sparsebench.harness.solvers import default_solvers
    from sparsebench.harness.store import to_csv, write_atomically
    from sparsebench.harness.summary import anything_measured
    from sparsebench.harness.tasks import announce_outcome, fold_tasks, problem_task
    from sparsebench.problems.files import load_file

    check_limits(threads, timeout)
    context.with_resource(limit_threads(threads))
    context.with_resource(isolating(is_foreign))
    chosen = None if solvers is None else resolve_apart(solvers, timeout)
    if file:
        data = load_file(
            file, target, drop=drop or (), keep=keep or (), separator=separator, decimal=decimal, encoding=encoding
        )
        if data.y.size < folds:
            raise ValueError(f"{file} has {data.y.size} rows, fewer than the {folds} folds.")
        for note in data.notes:
            typer.echo(note, err=True)
        outcome = announce_outcome(data.y, outcome)
        tasks, total = fold_tasks(data.X, data.y, file.name, folds, seed, outcome=outcome), folds
        title = f"{file.name}: {data.y.size} rows, {len(data.names)} features, {folds} folds"
    else:
        tasks, total = (problem_task(make_problem(**options, random_state=seed + s)) for s in range(seeds)), seeds
        title = f"{design} design, n = {n_samples}, d = {n_features}, k = {n_nonzero}"
    chosen = chosen or resolve_apart(default_solvers(not file, outcome or "continuous"), timeout)
    with progress("compare") as update:
        done = count(1)
        table = compare_on(tasks, chosen, threads, timeout, lambda: update(next(done), total))
    print_table(table, form, title)
    if features_out:
        write_atomically(features_out, to_csv(selected_features(table, chosen, data, seed)))
    raise typer.Exit(0 if anything_measured(table) else 2)
