"""The command line: arguments in, tables out. Each command imports what it needs, so `--help` is quick."""

import typer

from sparsebench.cli import compare, listing, run
from sparsebench.cli.output import with_plain_errors

app = typer.Typer(
    help="Benchmark sparse regression against scikit-learn's Lasso.\n\n"
    "Exit status: 0 fine; 1 a claim failed or there is a regression; 2 bad input or nothing could be measured.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for _name, _command in {
    "run": run.run,
    "compare": compare.compare,
    "report": run.report,
    "list": listing.listing,
}.items():
    app.command(_name)(with_plain_errors(_command))
