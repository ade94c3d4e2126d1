"""The arrays that the solvers compute with: NumPy's, or those of any library of the array API.

The solvers are written once, in that standard's functions. A `Backend` adds the few steps that the
standard lacks or that SciPy does far faster, and moves arrays to and from the device.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from typing import Any, TypeAlias

import numpy as np
from scipy import fft, linalg, sparse
from scipy.linalg import blas, lapack

from fieldcast.data.arrays import Array

Tensor: TypeAlias = Any
"""An array on a back end's device. An `Array` is always NumPy's, on the host."""
Linear = Callable[[Tensor], Tensor]
"""A linear map of each vector along the last axis."""

FEWEST_COMPILED_UNKNOWNS = 50_000
"""A smaller job would not earn back the third of a second that Numba takes to start."""

_namespace = cache(import_module)


@dataclass(frozen=True)
class Backend:
    """An array library, by the name of its standard namespace, and one of its devices."""

    library: str
    device: Any

    @property
    def xp(self) -> Any:
        """The namespace. It is not a field, as a module cannot be pickled."""
        return _namespace(self.library)

    def put(self, array: Array, dtype: Any = None) -> Tensor:
        """Send an array to the device, as the NumPy type `dtype`. The host may share it."""
        return self.xp.asarray(np.array(array, dtype, order="C"), device=self.device)

    def get(self, tensor: Tensor) -> Array:
        """Bring an array back to the host."""
        return np.from_dlpack(tensor, device="cpu")

    def cast(self, tensor: Tensor, dtype: Any) -> Tensor:
        """Convert to the NumPy type `dtype`, with no copy if it is of that type."""
        return self.xp.astype(tensor, getattr(self.xp, np.dtype(dtype).name), copy=False)

    def zeros(self, shape: tuple[int, ...], like: Tensor) -> Tensor:
        return self.xp.zeros(shape, dtype=like.dtype, device=self.device)

    def rfft(self, series: Tensor) -> Tensor:
        """Return the orthonormal Fourier coefficients along the last axis."""
        return self.xp.fft.rfft(series, norm="ortho")

    def irfft(self, coefficients: Tensor, length: int) -> Tensor:
        """Invert `rfft`. The first coefficient and an even length's last count as real."""
        # cuFFT's result is undefined unless they are.
        for at in (0,) if length % 2 else (0, -1):
            coefficients[..., at] = (
                coefficients[..., at] + self.xp.conj(coefficients[..., at])
            ) / 2
        return self.xp.fft.irfft(coefficients, n=length, norm="ortho")

    def assign(self, wholes: Tensor, mask: Tensor, places: Tensor, values: Tensor) -> None:
        """Write each row of `values` into some cells of one of the `wholes`, which are contiguous.

        The cells are given twice: as a mask, and as the places in a flattened whole.
        """
        wholes[self.xp.broadcast_to(mask, wholes.shape)] = self.xp.reshape(values, (-1,))

    def tridiagonal_inverse(self, diagonal: Tensor, off_diagonal: Tensor, dtype: Any) -> Linear:
        """Factor a positive definite tridiagonal matrix, to solve for rows of the type `dtype`.

        `off_diagonal` ties each unknown to the next, and ends in a zero. This is cyclic reduction:
        the odd unknowns are eliminated, which leaves a system of the same form and half the size.
        """
        xp, size = self.xp, diagonal.shape[0]
        # Each step weakens the ties, so a few are often enough.
        if xp.all(xp.abs(off_diagonal) <= float(np.finfo(dtype).eps) * diagonal):
            inverse = self.cast(1 / diagonal, dtype)
            return lambda rows: rows * inverse

        def paired(vectors: Tensor, filler: float = 0.0) -> tuple[Tensor, Tensor]:
            if size % 2:
                vectors = xp.concat([vectors, xp.full_like(vectors[..., :1], filler)], axis=-1)
            return vectors[..., ::2], vectors[..., 1::2]

        (even, odd), (before, after) = paired(diagonal, 1.0), paired(off_diagonal)
        solve_even = self.tridiagonal_inverse(
            even - before**2 / odd - xp.roll(after**2 / odd, 1), -before * after / odd, dtype
        )
        inverse, back, ahead = (self.cast(each / odd, dtype) for each in (1.0, before, after))

        def solve(rows: Tensor) -> Tensor:
            evens, odds = paired(rows)
            evens = solve_even(evens - back * odds - xp.roll(ahead * odds, 1, axis=-1))
            odds = inverse * odds - back * evens - ahead * xp.roll(evens, -1, axis=-1)
            return xp.reshape(xp.stack([evens, odds], axis=-1), (rows.shape[0], -1))[:, :size]

        return solve

    def sparse_product(self, matrix: sparse.sparray) -> Linear:
        """Send a sparse matrix to the device, to multiply vectors by.

        Rows of like length are padded into dense blocks, so each sum is taken in a fixed order.
        """
        xp, matrix = self.xp, sparse.csr_array(matrix)
        lengths = np.diff(matrix.indptr)
        classes = np.ceil(np.log2(lengths + 1)).astype(np.int8)
        blocks = []
        for rows in (np.flatnonzero(classes == each) for each in np.unique(classes)):
            places = np.arange(lengths[rows].max())
            is_entry = places < lengths[rows, None]
            entries = np.where(is_entry, matrix.indptr[rows, None] + places, 0)
            columns, weights = matrix.indices[entries].ravel(), matrix.data[entries] * is_entry
            blocks.append((self.put(columns, np.int64), self.put(weights)))
        order = self.put(np.argsort(np.argsort(classes, kind="stable"), kind="stable"))

        def product(vectors: Tensor) -> Tensor:
            sums = []
            for columns, weights in blocks:
                taken = xp.take(vectors, columns, axis=-1)
                taken = xp.reshape(taken, (*vectors.shape[:-1], *weights.shape))
                sums.append(xp.sum(taken * weights, axis=-1))
            return xp.take(xp.concat(sums, axis=-1), order, axis=-1)

        return product

    def add_to_diagonal(self, matrix: Tensor, numbers: Tensor) -> None:
        on_diagonal = self.xp.eye(matrix.shape[0], dtype=self.xp.bool, device=self.device)
        matrix[on_diagonal] += numbers

    def cholesky(self, matrix: Tensor) -> Tensor | None:
        """Return the lower factor, or None if it fails. The upper triangle is read, and spoilt."""
        try:
            return self.xp.linalg.cholesky(self.xp.triu(matrix) + self.xp.triu(matrix, k=1).T)
        except np.linalg.LinAlgError:
            return None

    def whiten(self, factor: Tensor, columns: Tensor, transposed: bool = False) -> Tensor:
        """Return the inverse of the lower triangular `factor` or its transpose, times `columns`."""
        return self.xp.linalg.solve(factor.T if transposed else factor, columns)

    def inverse_less_outer(self, factor: Tensor, vector: Tensor) -> Tensor:
        """Return the upper triangle of inv(L L') - v v'. The `factor` L may be overwritten."""
        root = self.whiten(factor, self._identity(factor))
        return self.xp.triu(root.T @ root - vector[:, None] * vector)

    def inverse_diagonal(self, factor: Tensor) -> Tensor:
        """Return the diagonal of the factored matrix's inverse."""
        return self.xp.sum(self.whiten(factor, self._identity(factor)) ** 2, axis=0)

    def _identity(self, like: Tensor) -> Tensor:
        return self.xp.eye(like.shape[0], dtype=like.dtype, device=self.device)


class NumPyBackend(Backend):
    """The default. SciPy's FFT is three times as fast as NumPy's, and LAPACK works in place."""

    def put(self, array: Array, dtype: Any = None) -> Tensor:
        return np.asarray(array, dtype, order="C")

    def get(self, tensor: Tensor) -> Array:
        return tensor

    def rfft(self, series: Tensor) -> Tensor:
        return fft.rfft(series, norm="ortho")

    def irfft(self, coefficients: Tensor, length: int) -> Tensor:
        return fft.irfft(coefficients, length, norm="ortho")

    def assign(self, wholes: Tensor, mask: Tensor, places: Tensor, values: Tensor) -> None:
        for whole, row in zip(wholes, values, strict=True):
            whole.reshape(-1, copy=False)[places] = row

    def tridiagonal_inverse(self, diagonal: Tensor, off_diagonal: Tensor, dtype: Any) -> Linear:
        if len(diagonal) <= 1:
            return super().tridiagonal_inverse(diagonal, off_diagonal, dtype)
        pivots, ties, _ = lapack.dpttrf(diagonal, off_diagonal[:-1])
        pivots, ties = pivots.astype(dtype), np.pad(ties.astype(dtype), 1)
        pttrs = linalg.get_lapack_funcs("pttrs", dtype=dtype)

        def solve(rows: Array) -> Array:
            if rows.size < FEWEST_COMPILED_UNKNOWNS:
                return pttrs(pivots, ties[1:-1], rows.T)[0].T
            from fieldcast.gp.substitution import substitute

            return substitute(pivots, ties, np.ascontiguousarray(rows, dtype))

        return solve

    def sparse_product(self, matrix: sparse.sparray) -> Linear:
        return lambda vectors: (matrix @ vectors.T).T

    def add_to_diagonal(self, matrix: Tensor, numbers: Tensor) -> None:
        np.einsum("ii->i", matrix)[...] += numbers

    def cholesky(self, matrix: Tensor) -> Tensor | None:
        factor, failed = lapack.dpotrf(matrix.T, lower=True, overwrite_a=True)
        return None if failed else factor

    def whiten(self, factor: Tensor, columns: Tensor, transposed: bool = False) -> Tensor:
        return linalg.solve_triangular(factor, columns, int(transposed), True, check_finite=False)

    def inverse_less_outer(self, factor: Tensor, vector: Tensor) -> Tensor:
        inverse, _ = lapack.dpotri(factor, lower=True, overwrite_c=True)
        return blas.dsyr(-1.0, vector, a=inverse, lower=True, overwrite_a=True).T

    def inverse_diagonal(self, factor: Tensor) -> Tensor:
        inverse, _ = lapack.dtrtri(factor, lower=True)
        return np.einsum("ij,ij->j", inverse, inverse)


class TorchBackend(Backend):
    """PyTorch, with its own triangular algebra, which the standard lacks."""

    def get(self, tensor: Tensor) -> Array:
        return tensor.numpy(force=True)

    def cholesky(self, matrix: Tensor) -> Tensor | None:
        whole = self.xp.triu(matrix) + self.xp.triu(matrix, k=1).T
        factor, failed = self.xp.linalg.cholesky_ex(whole)
        return None if failed else factor

    def whiten(self, factor: Tensor, columns: Tensor, transposed: bool = False) -> Tensor:
        triangle = factor.T if transposed else factor
        return self.xp.linalg.solve_triangular(triangle, columns, upper=transposed)


HOST = NumPyBackend("numpy", "cpu")
