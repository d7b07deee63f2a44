"""The command line: arguments in, tables out. Each command imports what it needs, so `--help` is quick."""

import typer

from sparsebench.cli import check, compare, listing, predict, run
from sparsebench.cli.output import with_plain_errors

app = typer.Typer(
    help="Benchmark sparse regression against scikit-learn's Lasso.\n\n"
    "Exit status: 0 fine; 1 a scientific or accuracy claim failed, or there is a regression; "
    "2 bad input or nothing could be measured; 3 the gate is undecided.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for _command in (run.run, compare.compare, predict.predict, check.init, check.check, run.report):
    app.command()(with_plain_errors(_command))
app.command("list")(listing.listing)
