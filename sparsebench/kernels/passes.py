"""Passes over a whole X: column moments, products with residuals, and copies of a part.

A pass handles the columns `start:stop`, so threads can share it and the sums do not depend on their number.
Dense passes read several far-apart rows at once, which keeps more memory requests in flight than one stream.
`by_row` is for C order; `by_column` takes the transpose of a Fortran-ordered X.
"""

import numpy as np

from sparsebench.common import Array
from sparsebench.kernels.jit import helper, kernel
from sparsebench.kernels.vectors import add, dot4

BATCH = 3  # residuals are multiplied three at a time
_TILE = 4096  # columns whose sums stay in cache


def whole_batches(count: int) -> int:
    """`count`, rounded up to a multiple of BATCH."""
    return -(-count // BATCH) * BATCH


@helper
def four_rows(X: Array, i: int, gap: int, start: int, stop: int) -> tuple[Array, Array, Array, Array]:
    """Rows i, i + gap, ... of X. The last row stands in for those past the end."""
    last = X.shape[0] - 1
    return (
        X[min(i, last), start:stop],
        X[min(i + gap, last), start:stop],
        X[min(i + 2 * gap, last), start:stop],
        X[min(i + 3 * gap, last), start:stop],
    )


@helper
def four_values(v: Array, i: int, gap: int) -> tuple[float, float, float, float]:
    """The entries that go with `four_rows`, with 0 past the end."""
    n = v.size
    return (
        v[i] if i < n else 0.0,
        v[i + gap] if i + gap < n else 0.0,
        v[i + 2 * gap] if i + 2 * gap < n else 0.0,
        v[i + 3 * gap] if i + 3 * gap < n else 0.0,
    )


@kernel
def moments_by_row(X: Array, weight: Array, wy: Array, pivot: Array, out: Array, start: int, stop: int) -> None:
    """With x a column less its pivot, add `weight @ x`, `weight @ x**2` and `wy @ x` to the rows of `out`."""
    gap = (X.shape[0] + 3) // 4
    for low in range(start, stop, _TILE):
        high = min(low + _TILE, stop)
        centre, first, second, third = pivot[low:high], out[0, low:high], out[1, low:high], out[2, low:high]
        for i in range(gap):
            a, b, c, d = four_rows(X, i, gap, low, high)
            w, y = four_values(weight, i, gap), four_values(wy, i, gap)
            for j in range(high - low):
                x0, x1, x2, x3 = a[j] - centre[j], b[j] - centre[j], c[j] - centre[j], d[j] - centre[j]
                t0, t1, t2, t3 = w[0] * x0, w[1] * x1, w[2] * x2, w[3] * x3
                first[j] += t0 + t1 + t2 + t3
                second[j] += t0 * x0 + t1 * x1 + t2 * x2 + t3 * x3
                third[j] += y[0] * x0 + y[1] * x1 + y[2] * x2 + y[3] * x3


@kernel
def moments_by_column(XT: Array, weight: Array, wy: Array, pivot: Array, out: Array, start: int, stop: int) -> None:
    """As `moments_by_row`."""
    for j in range(start, stop):
        column, centre = XT[j], pivot[j]
        first = second = third = 0.0
        for i in range(column.size):
            x = column[i] - centre
            first += weight[i] * x
            second += weight[i] * x * x
            third += wy[i] * x
        out[0, j], out[1, j], out[2, j] = first, second, third


@kernel
def moments_sparse(
    csc: tuple[Array, Array, Array], weight: Array, wy: Array, pivot: Array, out: Array, start: int, stop: int
) -> None:
    """As `moments_by_row`, for a pivot of zero."""
    data, indices, indptr = csc
    for j in range(start, stop):
        first = second = third = 0.0
        for k in range(np.uint64(indptr[j]), np.uint64(indptr[j + 1])):
            i, x = np.uint64(indices[k]), data[k]
            first += weight[i] * x
            second += weight[i] * x * x
            third += wy[i] * x
        out[0, j], out[1, j], out[2, j] = first, second, third


@kernel
def products_by_row(X: Array, R: Array, out: Array, start: int, stop: int) -> None:
    """`out += R @ X`, for a multiple of BATCH rows in R."""
    rows, count = np.empty(X.shape[0], np.int64), 0
    R, whole = np.zeros((R.shape[0], X.shape[0] + 8)), R
    for i in range(X.shape[0]):  # a row that is zero in every residual, as a held-out one is, is not read
        used = False
        for m in range(R.shape[0]):
            R[m, count] = whole[m, i]
            used |= whole[m, i] != 0.0
        rows[count] = i
        count += used
    gap, last = (count + 7) // 8, count - 1
    for low in range(start, stop, _TILE):
        high = min(low + _TILE, stop)
        for i in range(gap):
            k = i + 4 * gap
            a, b = X[rows[i], low:high], X[rows[min(i + gap, last)], low:high]
            c, d = X[rows[min(i + 2 * gap, last)], low:high], X[rows[min(i + 3 * gap, last)], low:high]
            e, f = X[rows[min(k, last)], low:high], X[rows[min(k + gap, last)], low:high]
            g, h = X[rows[min(k + 2 * gap, last)], low:high], X[rows[min(k + 3 * gap, last)], low:high]
            for m in range(0, R.shape[0], BATCH):
                first, second, third = out[m, low:high], out[m + 1, low:high], out[m + 2, low:high]
                p, q = four_values(R[m], i, gap), four_values(R[m], k, gap)
                r, s = four_values(R[m + 1], i, gap), four_values(R[m + 1], k, gap)
                t, u = four_values(R[m + 2], i, gap), four_values(R[m + 2], k, gap)
                for j in range(high - low):
                    x, y = (a[j], b[j], c[j], d[j]), (e[j], f[j], g[j], h[j])
                    first[j] += dot4(p, x) + dot4(q, y)
                    second[j] += dot4(r, x) + dot4(s, y)
                    third[j] += dot4(t, x) + dot4(u, y)


@kernel
def products_by_column(XT: Array, R: Array, out: Array, start: int, stop: int) -> None:
    """As `products_by_row`."""
    n, gap = XT.shape[1], (stop - start + 3) // 4
    for j in range(start, start + gap):
        a, b, c, d = four_rows(XT, j, gap, 0, n)
        for m in range(0, R.shape[0], BATCH):
            p, q, r = R[m], R[m + 1], R[m + 2]
            p0 = p1 = p2 = p3 = q0 = q1 = q2 = q3 = r0 = r1 = r2 = r3 = 0.0
            for i in range(n):
                p0, q0, r0 = p0 + p[i] * a[i], q0 + q[i] * a[i], r0 + r[i] * a[i]
                p1, q1, r1 = p1 + p[i] * b[i], q1 + q[i] * b[i], r1 + r[i] * b[i]
                p2, q2, r2 = p2 + p[i] * c[i], q2 + q[i] * c[i], r2 + r[i] * c[i]
                p3, q3, r3 = p3 + p[i] * d[i], q3 + q[i] * d[i], r3 + r[i] * d[i]
            sums = ((p0, q0, r0), (p1, q1, r1), (p2, q2, r2), (p3, q3, r3))
            for k in range(4):
                column = j + k * gap
                if column < stop:
                    out[m, column], out[m + 1, column], out[m + 2, column] = sums[k]


@kernel
def products_sparse(csc: tuple[Array, Array, Array], R: Array, out: Array, start: int, stop: int) -> None:
    """As `products_by_row`."""
    data, indices, indptr = csc
    for m in range(0, R.shape[0], BATCH):
        p, q, r = R[m], R[m + 1], R[m + 2]
        for j in range(start, stop):
            first = second = third = 0.0
            for k in range(np.uint64(indptr[j]), np.uint64(indptr[j + 1])):
                i, x = np.uint64(indices[k]), data[k]
                first, second, third = first + x * p[i], second + x * q[i], third + x * r[i]
            out[m, j], out[m + 1, j], out[m + 2, j] = first, second, third


@kernel
def squares_by_row(X: Array, R: Array, centre: Array, out: Array, start: int, stop: int) -> None:
    """`out += R @ (X - centre)**2`, for an R that is mostly zero."""
    for m in range(R.shape[0]):
        rows, count = np.zeros(X.shape[0] + 3, np.int64), 0
        weight = np.zeros(rows.size)
        for i in range(X.shape[0]):
            if R[m, i] != 0.0:
                rows[count], weight[count], count = i, R[m, i], count + 1
        for low in range(start, stop, _TILE):
            high = min(low + _TILE, stop)
            total, mean = out[m, low:high], centre[low:high]
            for i in range(0, count, 4):
                a, b = X[rows[i], low:high], X[rows[i + 1], low:high]
                c, d = X[rows[i + 2], low:high], X[rows[i + 3], low:high]
                w = four_values(weight, i, 1)
                for j in range(high - low):
                    x0, x1, x2, x3 = a[j] - mean[j], b[j] - mean[j], c[j] - mean[j], d[j] - mean[j]
                    total[j] += dot4(w, (x0 * x0, x1 * x1, x2 * x2, x3 * x3))


@kernel
def squares_by_column(XT: Array, R: Array, centre: Array, out: Array, start: int, stop: int) -> None:
    """As `squares_by_row`, for a multiple of BATCH rows in R."""
    for j in range(start, stop):
        column, mean = XT[j], centre[j]
        for m in range(0, R.shape[0], BATCH):
            p, q, r = R[m], R[m + 1], R[m + 2]
            first = second = third = 0.0
            for i in range(column.size):
                square = (column[i] - mean) * (column[i] - mean)
                first, second, third = first + square * p[i], second + square * q[i], third + square * r[i]
            out[m, j], out[m + 1, j], out[m + 2, j] = first, second, third


@kernel
def squares_sparse(csc: tuple[Array, Array, Array], R: Array, centre: Array, out: Array, start: int, stop: int) -> None:
    """As `squares_by_column`."""
    data, indices, indptr = csc
    for m in range(0, R.shape[0], BATCH):
        p, q, r = R[m], R[m + 1], R[m + 2]
        p_sum, q_sum, r_sum = p.sum(), q.sum(), r.sum()
        for j in range(start, stop):
            unstored = centre[j] * centre[j]
            first, second, third = unstored * p_sum, unstored * q_sum, unstored * r_sum
            for k in range(np.uint64(indptr[j]), np.uint64(indptr[j + 1])):
                i, extra = np.uint64(indices[k]), data[k] * (data[k] - 2.0 * centre[j])
                first, second, third = first + extra * p[i], second + extra * q[i], third + extra * r[i]
            out[m, j], out[m + 1, j], out[m + 2, j] = first, second, third


@kernel
def centre_products(R: Array, offset: Array, scale: Array, out: Array) -> None:
    """Turn `out = R @ X` into `R @ ((X - offset) * scale)`."""
    for m in range(out.shape[0]):
        total = 0.0
        for i in range(R.shape[1]):
            total += R[m, i]
        for j in range(out.shape[1]):
            out[m, j] = (out[m, j] - total * offset[j]) * scale[j]


@kernel
def combine_rows(block: Array, W: Array, out: Array) -> None:
    """`out += W @ block`, at a cost in proportion to the non-zeros of W."""
    for low in range(0, out.shape[1], 512):
        for j in range(block.shape[0]):
            for m in range(W.shape[0]):
                if W[m, j] != 0.0:
                    add(out[m, low : low + 512], W[m, j], block[j, low : low + 512])


@kernel
def copy_columns(X: Array, rows: Array, root: Array, columns: Array, offset: Array, scale: Array, out: Array) -> None:
    """`out[k, i] = (X[rows[i], columns[k]] - offset[columns[k]]) * scale[columns[k]] * root[i]`."""
    tile = rows.size if X.strides[0] < X.strides[1] else 128
    for low in range(0, rows.size, max(tile, 1)):
        part, factor = rows[low : low + tile], root[low : low + tile]
        for k in range(columns.size):
            j = np.uint64(columns[k])
            centre, size, target = offset[j], scale[j], out[k, low : low + tile]
            for i in range(part.size):
                target[i] = (X[np.uint64(part[i]), j] - centre) * size * factor[i]


@kernel
def copy_rows(X: Array, rows: Array, root: Array, offset: Array, scale: Array, out: Array) -> None:
    """`out[i, j] = (X[rows[i], j] - offset[j]) * scale[j] * root[i]`."""
    d = X.shape[1]
    tile = 32 if X.strides[0] < X.strides[1] else d
    for low in range(0, d, tile):
        centre, size = offset[low : low + tile], scale[low : low + tile]
        for i in range(rows.size):
            source, target, factor = X[rows[i], low : low + tile], out[i, low : low + tile], root[i]
            for j in range(target.size):
                target[j] = (source[j] - centre[j]) * size[j] * factor


@kernel
def copy_square(matrix: Array, index: Array, out: Array) -> None:
    """`out = matrix[index][:, index]`, without the rows in between."""
    for i in range(index.size):
        row = matrix[index[i]]
        for j in range(index.size):
            out[i, j] = row[np.uint64(index[j])]
