"""The one driver of the methods that fit a few columns, and check their fit against all the others.

The Lasso, LARS, the Hadamard flow and the watched descent differ in what they fit, and in how they tell that a column
was missing. Each is a `Search`.
"""

from typing import Protocol, TypeVar

from sparsebench.engines.progress import report

Wanted = TypeVar("Wanted")  # the columns that are to join; with folds, those of each
Attempt = TypeVar("Attempt")  # a fit on the working set, as yet unchecked


class Search(Protocol[Wanted, Attempt]):
    """A method's three steps."""

    def grow(self, wanted: Wanted) -> None:
        """Add these columns to the working set."""

    def fit(self) -> Attempt:
        """Fit on the working set alone."""

    def check(self, attempt: Attempt) -> Wanted | None:
        """Keep what stands against all columns. Return those that must join, or None if the search is over."""

    def describe(self) -> str:
        """How far it is, in words."""


def grow_and_check(search: Search[Wanted, Attempt], first: Wanted) -> Attempt:
    """Start from the `first` columns, and return the attempt that ends the search."""
    wanted = first
    while True:
        search.grow(wanted)
        attempt = search.fit()
        missing = search.check(attempt)
        if missing is None:
            return attempt
        wanted = missing
        report(search.describe())
