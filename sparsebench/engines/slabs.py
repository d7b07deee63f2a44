"""Reading a memory-mapped X in the order of its file.

Kernels read several far-apart rows at once, which suits memory and not a disk. So they get a slab at a time, which
has first been brought into the page cache from its start to its end.
"""

import mmap
from collections.abc import Iterator
from typing import Any

import numpy as np

from sparsebench.common import Array
from sparsebench.engines.arrays import read_only

SLAB_BYTES = 1 << 26  # little for the page cache to hold, and enough to hide the cost of a call
_LEAST_LINES = 32  # rows of a slab, over which the loading and storing of each column's sums is spread


def is_mapped(X: Any) -> bool:
    """Whether X is a view of a memory-mapped file."""
    while isinstance(X, np.ndarray):
        X = X.base
    return isinstance(X.obj if isinstance(X, memoryview) else X, mmap.mmap)


def is_by_row(X: Array) -> bool:
    """Whether a row's entries lie together, as in C order, and not a column's."""
    return X.flags.c_contiguous or (not X.flags.f_contiguous and abs(X.strides[0]) >= abs(X.strides[1]))


def slabs(lines: Array) -> Iterator[tuple[slice, Array]]:
    """Ranges of the rows of `lines`, which is X or its transpose, and each as a C-ordered array that is in memory."""
    step = max(SLAB_BYTES // (lines.shape[1] * lines.itemsize), _LEAST_LINES)
    for start in range(0, len(lines), step):
        part = slice(start, min(start + step, len(lines)))
        slab = np.ascontiguousarray(lines[part])  # a copy only if X is a strided view
        slab.ravel()[:: mmap.PAGESIZE // slab.itemsize].max()  # touch each page, so that the system reads ahead
        yield part, read_only(slab)
