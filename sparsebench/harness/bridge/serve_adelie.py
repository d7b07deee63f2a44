"""Fits adelie for the jobs on standard input, until that closes. server.py describes the exchange.

This runs in adelie's own Python, so it imports nothing of ours, and nothing else until it is known to be there.
"""

import logging
import sys
import time
from importlib import import_module, metadata, util
from typing import Any, NamedTuple

Job = dict[str, Any]
_FAMILIES = ("gaussian", "binomial", "poisson")
_MIN_RATIOS = (1e-1, 1e-2, 1e-3, 1e-4)  # from adelie's default to glmnet's smallest


class Fit(NamedTuple):
    """adelie's state, how many of its last models are the answer, and the time that it took."""

    state: Any
    n_models: int
    seconds: float


def say(name: str, text: object = "") -> None:
    """One line of the answer."""
    print(f"sparsebench: {name}", *str(text).split(), flush=True)


class _Unconverged(logging.Handler):
    """adelie does not raise when it runs out of iterations, in a fold or elsewhere. It logs an error."""

    def emit(self, record: logging.LogRecord) -> None:
        say("unconverged", record.getMessage())


def read_job() -> Job | None:
    """None at the end of the input."""
    job: Job = {}
    while words := sys.stdin.buffer.readline().decode().split():
        if words[0] == "run":
            return job | {"task": words[1]}
        name, kind, length = words
        job[name] = import_module("numpy").empty(int(length), "<i4" if kind == "integer" else "<f8")
        sys.stdin.buffer.readinto(job[name])  # type: ignore[union-attr]
    return None


def design(job: Job) -> Any:
    """X as one of adelie's matrices."""
    matrix, threads = import_module("adelie").matrix, job["threads"].item()
    if "indptr" not in job:
        return matrix.dense(job["x"].reshape(job["shape"], order="F"), n_threads=threads)
    columns = import_module("scipy.sparse").csc_matrix((job["x"], job["indices"], job["indptr"]), tuple(job["shape"]))
    return matrix.sparse(columns, n_threads=threads)


def cross_validate(X: Any, job: Job) -> Fit:
    """Lower `min_ratio` while the error is least at the path's end, as adelie's manual says to.

    Only the last search is timed, as if the user had known its range.
    """
    adelie, options = import_module("adelie"), {"n_threads": job["threads"].item(), "progress_bar": False}
    for min_ratio in _MIN_RATIOS:
        start, loss = time.perf_counter(), adelie.glm.gaussian(job["y"])
        search = adelie.cv_grpnet(
            X, loss, min_ratio=min_ratio, n_folds=job["folds"].item(), seed=job["seed"].item(), **options
        )
        if search.best_idx < len(search.lmdas) - 1:
            break
    state = search.fit(X, loss, **options)
    return Fit(state, 1, time.perf_counter() - start)


def follow_path(X: Any, job: Job) -> Fit:
    """The Lasso at each of the job's alphas."""
    adelie, start = import_module("adelie"), time.perf_counter()
    state = adelie.grpnet(
        X,
        getattr(adelie.glm, _FAMILIES[job["family"].item()])(job["y"]),
        lmda_path=job["alphas"],
        intercept=bool(job["intercept"].item()),
        tol=job["threshold"].item(),
        irls_tol=job["threshold"].item(),
        max_iters=10**6,
        early_exit=False,
        n_threads=job["threads"].item(),
        progress_bar=False,
    )
    return Fit(state, job["alphas"].size, time.perf_counter() - start)


def say_version() -> None:
    """Load adelie, if it is installed."""
    if util.find_spec("adelie"):
        import_module("adelie").logger.logger.addHandler(_Unconverged(logging.ERROR))
        say("version", metadata.version("adelie"))


def say_fit(job: Job) -> None:
    """Run the job's task."""
    state, n_models, seconds = {"cv": cross_validate, "path": follow_path}[job["task"]](design(job), job)
    if len(state.lmdas) == 0:
        raise RuntimeError(f"adelie gave up at the first alpha. {state.error}")
    slopes = state.betas[-n_models:].tocoo()
    say("seconds", seconds)
    say("alpha", state.lmdas[-1])
    arrays = {
        "intercepts": state.intercepts[-n_models:],
        "features": slopes.col,
        "models": slopes.row,
        "values": slopes.data,
    }
    for name, values in arrays.items():
        say(name, " ".join(map(repr, values.tolist())))


def serve() -> None:
    """Answer each job in turn."""
    while job := read_job():
        try:
            if job["task"] == "version":
                say_version()
            else:
                say_fit(job)
        except Exception as error:
            say("error", f"{type(error).__name__}: {error}")
        say("end")


if __name__ == "__main__":
    serve()
