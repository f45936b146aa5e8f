"""Arrays on the host, and their pieces on the device."""

import contextlib
import math
import sys
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _c
from ._errors import UsageError


@dataclass(frozen=True, eq=False)
class Array:
    """Names an array that was added to a pipeline."""

    index: int
    """Its number in errors: arrays are numbered from 0 as they are added."""
    host: NDArray[Any] = field(repr=False)
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    whole: bool


def index_among(arrays: Sequence[Array], array: Array) -> int:
    if not isinstance(array, Array):
        raise UsageError(f"expected what read, write, read_write or reduction returned, not {type(array).__name__}")
    if array.index >= len(arrays) or arrays[array.index] is not array:
        raise UsageError("the array belongs to another pipeline")
    return array.index


@dataclass(frozen=True)
class DeviceArray:
    """Device memory that `cupy.asarray(...)` and `torch.as_tensor(..., device="cuda")` take without a copy."""

    pointer: int
    shape: tuple[int, ...]
    dtype: np.dtype[Any]

    @property
    def __cuda_array_interface__(self) -> dict[str, Any]:
        # It names no stream: the callback runs in the right one, and CuPy would stop to wait for it.
        # It is never marked read-only, which PyTorch refuses.
        return {
            "version": 3,
            "data": (self.pointer if math.prod(self.shape) else 0, False),
            "shape": self.shape,
            "strides": None,
            "typestr": self.dtype.str,
            "descr": self.dtype.descr,
        }


class Piece:
    """A range of rows that is ready on the device. Its memory is reused once the callback's kernels have run."""

    def __init__(self, raw: _c.vs_piece, arrays: Sequence[Array]) -> None:
        self.offset: int = raw.offset
        """The number of the first row, in the whole array."""
        self.rows: int = raw.rows
        """How many rows the piece has, halo aside. Never 0."""
        self.pass_number: int = raw.pass_number
        """Counted from 1 over the life of the pipeline."""
        self.stream: int = raw.stream
        """The handle of the CUDA stream for the kernels. It is current in CuPy and PyTorch during the callback."""
        self._raw: _c.vs_piece | None = raw
        self._arrays = arrays

    def __getitem__(self, array: Array) -> DeviceArray:
        """The piece's own rows of `array`, or all of a whole array."""
        return self._view(array, 0, 0)

    def with_halo(self, array: Array) -> DeviceArray:
        """The piece's rows of `array`, with the rows that `halo` counts before and after them."""
        return self._view(array, *self.halo(array))

    def halo(self, array: Array) -> tuple[int, int]:
        """How many rows of `array` can be read before and after the piece: its halo, cut off at the array's ends."""
        raw, index = self._find(array)
        return raw.halo_before[index], raw.halo_after[index]

    def _view(self, array: Array, before: int, after: int) -> DeviceArray:
        raw, index = self._find(array)
        if array.whole:
            return DeviceArray(raw.data[index], array.shape, array.dtype)
        row = array.shape[1:]
        start = raw.data[index] - before * math.prod(row) * array.dtype.itemsize
        return DeviceArray(start, (before + self.rows + after, *row), array.dtype)

    def _find(self, array: Array) -> tuple[_c.vs_piece, int]:
        if self._raw is None:
            raise UsageError("a piece can be used only during its callback")
        index = index_among(self._arrays, array)
        if not self._raw.data[index] and array.host.size:
            raise UsageError(f"this pass does not use array {index}")
        return self._raw, index

    def _expire(self) -> None:
        self._raw = None


def default_stream() -> contextlib.ExitStack:
    """Makes the default stream, which is the pipeline's, current in each framework that the program uses."""
    with contextlib.ExitStack() as stack:
        if cupy := sys.modules.get("cupy"):
            stack.enter_context(cupy.cuda.Stream.null)
        if (torch := sys.modules.get("torch")) and torch.cuda.is_initialized():
            stack.enter_context(torch.cuda.stream(torch.cuda.default_stream()))
        return stack.pop_all()
