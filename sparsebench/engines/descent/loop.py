"""Running the descent loop to its end, and the dense engine: every step reads all of X."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
from scipy.linalg import lapack, solve_triangular

from sparsebench.common import Array
from sparsebench.engines.arrays import read_only
from sparsebench.engines.design import Design
from sparsebench.engines.progress import report
from sparsebench.engines.threads import ranges, side_by_side, thread_count
from sparsebench.engines.working_set import whole_gram
from sparsebench.kernels.descent.curvature import PowerIteration
from sparsebench.kernels.descent.loop import RECORD, STATE, Log, Run, Settings, descend
from sparsebench.kernels.descent.stopping import DIVERGED, RUNNING, Stopping
from sparsebench.kernels.gradients import DenseLoss, GramLoss, SparseLoss, evaluate

# Compiled code cannot be interrupted, so it returns after reading about this many numbers.
_WORK_PER_CALL = 10**9
_MOST_SOLVED = 2000  # columns, for which least squares costs little beside a descent
_DEPENDENT = 1e-10  # a column with less than this share of variance of its own depends on the others


class Plan(NamedTuple):
    """One descent.

    A rule can be watched if a dormant coordinate stays under `origin * exp(growth * |x_j' S|)`, where S sums
    the residuals so far, each times its step's duration. With `growth` at 0 there is no such bound.
    """

    begin: Callable[[Array], tuple[Any, Array]]  # a fresh rule for these columns, and its first w
    step_size: float
    settings: Settings
    stopping: Stopping = Stopping()
    w_max: float = 0.0
    origin: float = 0.0
    growth: float = 0.0
    greedy: bool = False  # whether a step moves one coordinate
    keep_path: bool = False

    def ending(self, **changes: Any) -> "Plan":
        """The same plan, with these fields of `stopping` changed."""
        return self._replace(stopping=self.stopping._replace(**changes))


class Outcome(NamedTuple):
    """The chosen iterate and the records of a run. `path` and `integrals` have no rows unless kept."""

    w: Array
    t: int
    n_iter: int
    status: int
    records: Array
    path: Array
    integrals: Array


def run_descent(loss: Any, holdout: Any, z: Array, plan: Plan, entries: int, watched: Array | None = None) -> Outcome:
    """Descend on `loss`, whose gradient at zero is `-z` and reads `entries` numbers.

    If the loss is over some `watched` columns only, the integrals are kept, for bounding the others.
    """
    d, keep_integrals = z.size, watched is not None
    rule, w = plan.begin(np.arange(d) if watched is None else watched)
    g, best, integral, point, point_gradient, score_gradient = np.zeros((6, d))
    power = PowerIteration(z, *np.zeros((4, d)))
    run = Run(np.zeros(1, STATE), w, g, best, integral, point, point_gradient, score_gradient, power)
    state = run.state[0]
    state["eta"] = plan.step_size
    state["loss"] = state["best_score"] = state["improved_score"] = np.inf
    room = int(np.clip(_WORK_PER_CALL // ((entries + 10 * d) * plan.settings.record_every), 2, 256))
    logs = []
    while state["status"] == RUNNING:
        state["recorded"] = 0
        iterates, integrals = (np.zeros((room if kept else 0, d)) for kept in (plan.keep_path, keep_integrals))
        log = Log(np.zeros(room, RECORD), iterates, integrals)
        compiled_for(loss, descend)(loss, holdout, rule, plan.settings, plan.stopping, run, log)
        logs.append([array[: state["recorded"]] for array in log])
        report(f"step {state['t']} on {d} columns, training loss {state['loss']:.4g}")
    use_best = plan.stopping.held_out or state["status"] == DIVERGED
    w, t = (run.best, state["best_t"]) if use_best else (run.point, state["t"])
    records, path, integrals = (np.concatenate(arrays) for arrays in zip(*logs, strict=True))
    return Outcome(w.copy(), int(t), int(state["t"]), int(state["status"]), records, path, integrals)


def gram_loss(design: Design) -> GramLoss:
    """The design's loss over all columns, through their Gram matrix."""
    return GramLoss(whole_gram(design), target_correlations(design), design.null)


def target_correlations(design: Design) -> Array:
    """The design's `z`, which for held-out rows takes a pass."""
    return design.z if hasattr(design, "z") else design.correlate(design.target[None])[0]


def with_least_loss(plan: Plan, train: Design, loss: GramLoss | None = None) -> Plan:
    """The plan, told the loss of least squares if the run may end there. `loss` is over some columns or all.

    That spares a run on tall data a long wait for effects that cannot exist. Whether it is told must not depend on
    the engine or on how X is stored.
    """
    may_end = plan.stopping.held_out or plan.stopping.target_loss > -np.inf
    columns = np.count_nonzero(train.scale) if loss is None else np.count_nonzero(loss.gram.diagonal())
    if not may_end or plan.stopping.constrained:
        return plan
    if columns >= train.n_samples or (train.n_features if loss is None else loss.z.size) > _MOST_SOLVED:
        return plan
    gram, z, null = loss or gram_loss(train)
    root = np.sqrt(np.where(gram.diagonal() > 0, gram.diagonal(), 1.0))
    factor, order, rank, _ = lapack.dpstrf((gram / root / root[:, None]).T, tol=_DEPENDENT, overwrite_a=True)
    explained = solve_triangular(factor[:rank, :rank], (z / root)[order[:rank] - 1], "T", check_finite=False)
    least, spare = float(null - explained @ explained), train.n_samples - rank - train.fit_intercept
    expected = least * (train.n_samples / spare) ** 2 if spare > 0 else np.inf  # generalised cross-validation
    return plan.ending(least_loss=least, least_squares_score=float(expected))


class ThreadedLoss:
    """A dense loss whose rows are shared out between threads."""

    def __init__(self, loss: DenseLoss, pool: ThreadPoolExecutor, threads: int) -> None:
        self._pool = pool
        self._gradients = np.empty((threads, loss.X.shape[1]))
        self._parts = [
            loss._replace(X=loss.X[start:stop], y=loss.y[start:stop], work=loss.work.copy())
            for start, stop in ranges(len(loss.y), threads)
        ]

    def gradient(self, w: Array, g: Array) -> float:
        """As the `gradient` of a compiled loss."""
        calls = [(part, w, out) for part, out in zip(self._parts, self._gradients, strict=False)]
        value = sum(side_by_side(self._pool, evaluate, calls))
        self._gradients[: len(calls)].sum(axis=0, out=g)
        return value


def compiled_for(loss: Any, kernel: Any) -> Any:
    """The kernel, or for a threaded loss its uncompiled self, which can call back into Python."""
    return getattr(kernel, "py_func", kernel) if isinstance(loss, ThreadedLoss) else kernel


def whole_loss(design: Design) -> DenseLoss | SparseLoss:
    """The design's loss over all columns. It copies the rows unless X already is what the kernel needs."""
    X, root, d = design.X, design.root, design.n_features
    if design.is_sparse:
        block, shift = design.sparse_columns(np.arange(d))
        rows = block.T.tocsr()
        return SparseLoss(rows.data, rows.indices, rows.indptr, root, shift, design.target)
    work = np.empty((2, d), design.dtype)
    plain = not design.fit_intercept and np.all(design.scale == 1) and np.all(root == root[0])
    if plain and X.dtype == design.dtype and X.flags.c_contiguous and root.size == len(X):
        return DenseLoss(X, design.target / root, float(root[0] ** 2), work)
    return DenseLoss(read_only(design.copy_rows(np.empty((root.size, d), design.dtype))), design.target, 1.0, work)


@contextmanager
def shared_out(*losses: Any) -> Iterator[list[Any]]:
    """The losses, threaded if the first is dense and large enough to gain."""
    threads = thread_count(losses[0].X.size) if isinstance(losses[0], DenseLoss) else 1
    if threads == 1:
        yield list(losses)
        return
    with ThreadPoolExecutor(threads - 1) as pool:
        yield [ThreadedLoss(loss, pool, threads) for loss in losses]


def descend_dense(train: Design, holdout: Design | None, plan: Plan) -> Outcome:
    """The recursion as written, on every coordinate."""
    with shared_out(*(whole_loss(design) for design in (train, holdout) if design)) as losses:
        return run_descent(losses[0], losses[-1], train.z, with_least_loss(plan, train), train.entries)
