"""Computing a fitted kernel's Gram matrix on the device, one band of rows at a time."""

from collections.abc import Callable, Iterator
from weakref import WeakKeyDictionary

import cupy
import numpy as np

from probtext.arrays import DeviceArray, Floats, Indices
from probtext.backends.cuda.memory import BAND_ENTRIES
from probtext.backends.cuda.pairwise import InvertedIndex, compute_shared_sums
from probtext.backends.cuda.streams import use_device, wait_for_stream
from probtext.kernels.fitted import FittedKernel, PartFeatures
from probtext.threads import raise_if_cancelled

_HOST_PIECES_PER_BAND = 16  # the host's plan has little memory for a formula's temporaries


class DeviceFeatures:
    """A copy of one part's features on the current device."""

    def __init__(self, features: PartFeatures) -> None:
        self._pairing, self._own_sums = features.pairing, cupy.asarray(features.own_sums)
        is_dense = features.statistics is None
        self._vectors = cupy.asarray(features.matrices[0]).astype(np.float64) if is_dense else None
        self._indexes = [] if is_dense else list(map(InvertedIndex.build, features.matrices))
        wait_for_stream()  # other threads read it on their streams

    def compute_sums(self, rows: DeviceArray) -> tuple[DeviceArray, DeviceArray, DeviceArray]:
        """A formula's arguments for the documents `rows` against every document."""
        feature_count, size = self._own_sums.shape
        shared = cupy.empty((feature_count, len(rows), size), np.float32)
        if self._vectors is not None:
            shared[0] = self._vectors[rows] @ self._vectors.T
        for feature, index in enumerate(self._indexes):
            compute_shared_sums(index, self._pairing, rows, shared[feature])
        return shared, self._own_sums[:, rows, None], self._own_sums[:, None]


# Tuning candidates share these. Their sums are not kept, as they cost about as much as a formula.
type FeatureCache = WeakKeyDictionary[PartFeatures, DeviceFeatures]


class GramEvaluator:
    def __init__(self, kernel: FittedKernel, device: cupy.cuda.Device, cache: FeatureCache) -> None:
        self._kernel, self._device = kernel, device
        self._needs_host = False
        with use_device(device):
            for part in kernel.parts:
                if part.features not in cache:
                    cache[part.features] = DeviceFeatures(part.features)
        self._parts = [cache[part.features] for part in kernel.parts]

    def fill_matrix(self, matrix: DeviceArray) -> None:
        with use_device(self._device):
            for band, values in self._iterate_bands(np.arange(len(matrix))):
                matrix[band] = values
            wait_for_stream()

    def compute_matrix(self, jobs: int = 1) -> Floats:
        return self.compute_rows(np.arange(self._kernel.size))

    def compute_rows(self, rows: Indices) -> Floats:
        matrix = np.empty((len(rows), self._kernel.size), np.float32)
        with use_device(self._device):
            for band, values in self._iterate_bands(rows):
                values.get(out=matrix[band])
        return matrix

    def map_triangle[Result](
        self, function: Callable[[slice, slice, Floats], Result], jobs: int
    ) -> list[Result]:
        with use_device(self._device):
            return [
                function(band, slice(0, band.stop), values[:, : band.stop].get())
                for band, values in self._iterate_bands(np.arange(self._kernel.size))
            ]

    def _iterate_bands(self, rows: Indices) -> Iterator[tuple[slice, DeviceArray]]:
        device_rows, height = cupy.asarray(rows), max(1, BAND_ENTRIES // self._kernel.size)
        for top in range(0, len(rows), height):
            raise_if_cancelled()
            band = slice(top, min(top + height, len(rows)))
            yield band, self._compute_band(device_rows[band])

    def _compute_band(self, rows: DeviceArray) -> DeviceArray:
        """NumPy's functions dispatch to CuPy, so the formulas that the CPU runs work on device arrays."""
        if not self._needs_host:
            try:
                return self._evaluate_formulas(rows, cupy.asarray)
            except Exception:  # a user's formula may need NumPy arrays; any other error recurs on the host
                self._needs_host = True
        pieces = cupy.array_split(rows, min(len(rows), _HOST_PIECES_PER_BAND))
        return cupy.concatenate([self._evaluate_formulas(piece, cupy.asnumpy) for piece in pieces])

    def _evaluate_formulas(
        self, rows: DeviceArray, convert: Callable[[DeviceArray], DeviceArray]
    ) -> DeviceArray:
        sums = (part.compute_sums(rows) for part in self._parts)
        values = self._kernel.evaluate((convert(shared), convert(x), convert(z)) for shared, x, z in sums)
        return cupy.asarray(values, order="C")
