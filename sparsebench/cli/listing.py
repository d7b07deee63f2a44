"""`sparsebench list`."""

from sparsebench.cli.output import print_table


def listing() -> None:
    """List the solvers, designs, signals, layouts and studies."""
    import pandas as pd

    from sparsebench.harness.solvers import SOLVERS
    from sparsebench.problems.designs import DESIGNS
    from sparsebench.problems.signals import LAYOUTS, SIGNALS
    from sparsebench.studies import all_studies

    groups = {
        "solver": {name: solver.description for name, solver in SOLVERS.items()},
        "design": {name: design.description for name, design in DESIGNS.items()},
        "signal": {name: signal.description for name, signal in SIGNALS.items()},
        "layout": {name: layout.description for name, layout in LAYOUTS.items()},
        "study": {name: study.title for name, study in all_studies().items()},
    }
    for kind, entries in groups.items():
        print_table(pd.DataFrame(entries.items(), columns=[kind, "description"]))
