"""Dense X in a memory-mapped file, which may be larger than memory. It may be a strided view, such as `X[:, 1:]`."""

from typing import Any

import numpy as np

from sparsebench.common import Array
from sparsebench.engines.columns.dense import DenseColumns
from sparsebench.engines.columns.interface import Scaling
from sparsebench.engines.progress import count_pass
from sparsebench.engines.slabs import slabs
from sparsebench.engines.threads import over_range


class MappedColumns(DenseColumns):
    """Each pass reads the file once, from its start to its end."""

    def _pass_in_order(self, by_row: Any, by_column: Any, per_row: list[Array], per_column: list[Array]) -> None:
        count_pass()
        if self.by_row:
            for part, slab in slabs(self.X):
                over_range(by_row, (slab, *_cut(per_row, part), *per_column), self.n_features, slab.size)
            return
        for part, slab in slabs(self.X.T):
            own = _cut(per_column, part)
            over_range(by_column, (slab, *per_row, *own), len(slab), slab.size)
            per_column[-1][..., part] = own[-1]

    def copy_columns(self, scaling: Scaling, columns: Array, out: Array) -> Array:
        """From a file in C order this is a pass, since a column has a part on nearly every page."""
        if not (self.by_row and columns.size):
            return super().copy_columns(scaling, columns, out)
        count_pass()
        for part, slab in slabs(self.X):
            inside = slice(*np.searchsorted(scaling.rows, [part.start, part.stop]))
            own = scaling.on(inside)._replace(rows=scaling.rows[inside] - part.start)
            room = np.empty((columns.size, own.rows.size), out.dtype)
            out[:, inside] = DenseColumns(slab).copy_columns(own, columns, room)
        return out


def _cut(arrays: list[Array], part: slice) -> list[Array]:
    return [np.ascontiguousarray(array[..., part]) for array in arrays]
