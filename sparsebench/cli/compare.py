"""`sparsebench compare`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from sparsebench.cli import options as file_options
from sparsebench.cli.output import Format

_FOR_FILES = ("target", "drop", "keep", "separator", "decimal", "encoding", "sheet")
_FOR_FOLDS = ("group", "time", "folds", "features_out", "out")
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
    keep: Annotated[list[str] | None, typer.Option(help="File: a feature that would be left out. Repeatable.")] = None,
    separator: file_options.Separator = None,
    decimal: file_options.Decimal = None,
    encoding: file_options.Encoding = "utf-8-sig",
    sheet: file_options.Sheet = None,
    group: Annotated[str | None, typer.Option(help="File: a column whose groups no fold divides.")] = None,
    time: Annotated[str | None, typer.Option(help="File: a column of times; folds then only look forward.")] = None,
    folds: Annotated[int, typer.Option(min=2, help="File: folds of the cross-validation.")] = 5,
    features_out: Annotated[Path | None, typer.Option(help="File: a CSV for the chosen features.")] = None,
    out: Annotated[Path | None, typer.Option(help="File: a folder for a report and the chosen model.")] = None,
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
    for name in (*_FOR_PROBLEMS, "seeds") if file else (*_FOR_FILES, *_FOR_FOLDS):
        if getattr(context.get_parameter_source(name), "name", "") == "COMMANDLINE":
            raise ValueError(f"--{name.replace('_', '-')} applies only {'without' if file else 'with'} a FILE.")
    if timeout or ":" in (solvers or ""):
        from sparsebench.harness.head_start import started_early

        context.with_resource(started_early(threads))
    from sparsebench.problems.arguments import check_problem

    options: dict[str, Any] = {name: context.params[name] for name in _FOR_PROBLEMS}
    options["outcome"] = outcome or "continuous"
    if not file:
        check_problem(**options)
    elif features_out and (features_out.resolve() == file.resolve() or not features_out.parent.is_dir()):
        raise ValueError("--features-out must be in a folder that exists, and must not be the data file.")

    from sparsebench.cli.comparing import Run
    from sparsebench.engines.threads import limit_threads
    from sparsebench.harness.comparison import check_limits
    from sparsebench.harness.isolation import is_foreign, isolating, resolve_apart
    from sparsebench.harness.summary import anything_measured
    from sparsebench.problems.files.source import Source
    from sparsebench.problems.loading import read_observations

    check_limits(threads, timeout)
    context.with_resource(limit_threads(threads))
    context.with_resource(isolating(is_foreign))
    run = Run(None if solvers is None else resolve_apart(solvers, timeout), form, seed, threads, timeout)
    if file:
        source = Source(file, separator, decimal, encoding, sheet)
        data = read_observations(source, target, drop or (), keep or (), group, time)
        table = run.on_data(file, data, outcome, folds, features_out, out)
    else:
        table = run.on_problems(options, seeds)
    raise typer.Exit(0 if anything_measured(table) else 2)
