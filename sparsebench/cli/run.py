"""`sparsebench run` and `sparsebench report`."""

from enum import StrEnum
from pathlib import Path
from shutil import get_terminal_size
from textwrap import fill
from typing import TYPE_CHECKING, Annotated

import typer

from sparsebench.cli.output import print_table, progress

if TYPE_CHECKING:
    from sparsebench.studies.runner import Outcome
    from sparsebench.studies.study import Study

LATEST = Path("results/latest")


class Size(StrEnum):
    """The size of a study."""

    quick = "quick"
    full = "full"


def run(
    studies: Annotated[
        list[str] | None,
        typer.Argument(help="Study names, .toml or .py files, or 'all'. Default: comparison and scaling."),
    ] = None,
    size: Annotated[Size, typer.Option(help="'full' uses the sizes of the papers.")] = Size.quick,
    out: Annotated[Path, typer.Option(help="The results folder. Cells that finished there are reused.")] = LATEST,
    jobs: Annotated[int, typer.Option(min=1, help="Cells to run at once, on local processes.")] = 1,
    scheduler: Annotated[str | None, typer.Option(metavar="ADDRESS", help="Run cells on this Dask cluster.")] = None,
    threads: Annotated[int, typer.Option(min=1, help="Threads for each solver.")] = 1,
    fresh: Annotated[bool, typer.Option("--fresh", help="Measure finished cells again.")] = False,
    tables: Annotated[bool, typer.Option("--tables", help="Print every table and claim too.")] = False,
) -> None:
    """Run studies, print what they find, and write their tables, claims, figures and report.html."""
    from sparsebench.harness.store import finished_cells, read_manifest
    from sparsebench.studies import select_studies
    from sparsebench.studies.runner import Options, measure_study

    chosen, options = select_studies(studies or []), Options(size.value, threads, jobs, scheduler, fresh)
    status = 0
    with finished_cells(out) as finished:
        for name, study in chosen.items():
            try:
                with progress(name) as update:
                    outcome = measure_study(name, study, out, finished, options, update)
            except ChildProcessError as error:
                typer.echo(f"Error: {error}", err=True)
                status = 2
                continue
            _print_outcome(name, study, outcome, tables)
            for fault in outcome.faults:
                typer.echo(f"Error: {name}: {fault}", err=True)
            # A study that lacks its optional package says so, and is no fault of a run of them all.
            if not (outcome.skipped and "all" in (studies or [])):
                status = max(status, outcome.exit_status)
        if read_manifest(out):
            report(out)
    raise typer.Exit(status)


def _print_outcome(name: str, study: "Study", outcome: "Outcome", everything: bool) -> None:
    """A study file has no finding of its own, so its tables are printed."""
    from sparsebench.report.claims import by_kind, tally
    from sparsebench.report.tables import show

    typer.secho(_wrapped(show(f"{study.title} ({name})")), bold=True)
    for sentence in filter(None, (outcome.finding, outcome.takeaway)):
        typer.echo(_wrapped(sentence, "  "))
    if everything or not outcome.finding:
        for title, table in outcome.tables.items():
            print_table(table, title=f"{name}: {title}")
    for title, claims in by_kind(outcome.claims).items():
        typer.echo(f"  {title}: {tally(claims)}.")
        for claim in claims:
            if everything or claim.verdict == "fails":
                typer.echo(_wrapped(f"{claim.label.upper()}: {claim.name}. {claim.evidence}", "    "))
    typer.echo()


def _wrapped(text: str, indent: str = "") -> str:
    width = min(get_terminal_size().columns, 100)
    return fill(text, width, initial_indent=indent, subsequent_indent=indent, break_on_hyphens=False)


def report(folder: Annotated[Path, typer.Argument(metavar="[DIR]", help="A results folder.")] = LATEST) -> None:
    """Write the figures and report.html again from stored results."""
    from sparsebench.report.page import write_report

    typer.echo(f"Report: {write_report(folder)}")
