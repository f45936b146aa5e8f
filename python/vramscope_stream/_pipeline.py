"""The pipeline: a thin layer over the C library."""

import contextlib
import ctypes
import math
import weakref
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any, Literal

from numpy.typing import NDArray

from . import _c, _guards
from ._errors import CallbackError, CudaError, StreamError, UsageError, Written
from ._piece import Array, Piece, default_stream, index_among


@dataclass(frozen=True)
class Progress:
    """How far the current pass has come. Only finished pieces count."""

    pass_number: int
    rows_done: int
    rows: int
    uploaded_bytes: int
    downloaded_bytes: int


@dataclass(frozen=True)
class Report:
    """What one call moved, and the memory that the pipeline used for it."""

    uploaded_bytes: int
    downloaded_bytes: int
    staged_bytes: int
    """The part of both that went through staging buffers."""
    seconds: float
    setup_seconds: float
    """The part of `seconds` spent allocating and pinning."""
    pieces: int
    piece_rows: int
    device_bytes: int
    resident_bytes: int
    """The part of the arrays that stays on the device between passes."""
    pinned_bytes: int


class Pipeline:
    """Streams NumPy arrays through the GPU, cut along their first axis.

    The arrays are the pipeline's during `run` and inside `hold`. At all other times they hold every result and you
    may change them. Sizes are in bytes, and None leaves a choice to the library.
    """

    def __init__(
        self,
        budget: float | None = None,
        *,
        device: int | None = None,
        piece_rows: int | None = None,
        pinned_limit: float | None = None,
        pageable: Literal["auto", "stage", "register"] = "auto",
        copy_threads: int | None = None,
        staging_bytes: int | None = None,
    ) -> None:
        if pageable not in _c.PAGEABLE:
            raise UsageError(f"pageable must be one of {', '.join(_c.PAGEABLE)}, not {pageable!r}")
        options = _c.vs_options(
            budget=_guards.count("budget, in bytes,", budget),
            piece_rows=_guards.count("piece_rows", piece_rows),
            pinned_limit=_guards.count("pinned_limit, in bytes,", pinned_limit),
            copy_threads=_guards.count("copy_threads", copy_threads),
            staging_bytes=_guards.count("staging_bytes", staging_bytes),
            pageable=_c.PAGEABLE[pageable],
        )
        self._handle = ctypes.c_void_p()
        if device is None:
            _c.call("vs_create", options, self._handle)
        else:
            _c.call("vs_create_on", _guards.count("device", device, 0, 2**31 - 1), options, self._handle)
        self._arrays: list[Array] = []
        self._locked: list[NDArray[Any]] | None = None
        self._running = False
        self._destroy = weakref.finalize(self, _destroy, self._handle, self._arrays)

    def __enter__(self) -> "Pipeline":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Frees the device memory and the pinned memory."""
        if self._running or self._locked is not None:
            raise UsageError("the pipeline cannot be closed during run or inside hold")
        self._destroy()

    def read(self, data: NDArray[Any], *, halo: int = 0, whole: bool = False) -> Array:
        """Adds an array that kernels only read. Pieces get up to `halo` rows on each side, or see it `whole`."""
        return self._add(data, _c.READ, halo, whole)

    def write(self, data: NDArray[Any]) -> Array:
        """Adds an array that kernels only write. They must set every element of their piece."""
        return self._add(data, _c.WRITE, 0, False)

    def read_write(self, data: NDArray[Any], *, halo: int = 0, whole: bool = False) -> Array:
        """Adds an array that kernels read and write. The halo is there in passes that only read it."""
        return self._add(data, _c.READ_WRITE, halo, whole)

    def reduction(self, data: NDArray[Any]) -> Array:
        """Adds a small array into which every piece accumulates. Each pass starts it from what it holds now."""
        self._check_new(data, written=True, whole=True)
        self._call("vs_add_reduction", data.ctypes.data, data.nbytes)
        return self._remember(data, whole=True)

    def _add(self, data: NDArray[Any], access: int, halo: int, whole: bool) -> Array:
        self._check_new(data, written=access != _c.READ, whole=whole)
        if whole and halo:
            raise UsageError("a whole array has no halo")
        if whole:
            self._call("vs_add_whole", data.ctypes.data, data.nbytes, access)
        else:
            row_bytes = math.prod(data.shape[1:]) * data.itemsize
            self._call(
                "vs_add_with_halo", data.ctypes.data, len(data), row_bytes, access, _guards.count("halo", halo, 0)
            )
        return self._remember(data, whole=whole)

    def _check_new(self, data: object, *, written: bool, whole: bool) -> None:
        if self._locked is not None:
            raise UsageError("add the arrays before hold")
        _guards.check_array(data, written=written, whole=whole)

    def _remember(self, data: NDArray[Any], *, whole: bool) -> Array:
        self._arrays.append(Array(len(self._arrays), data, data.shape, data.dtype, whole))
        return self._arrays[-1]

    def run(
        self,
        kernel: Callable[[Piece], object],
        *,
        repeat: int = 1,
        reads: Iterable[Array] = (),
        writes: Iterable[Array] = (),
        updates: Iterable[Array] = (),
        defer: bool = False,
        in_order: bool = False,
        progress: Callable[[Progress], object] | None = None,
    ) -> Report:
        """Runs `repeat` passes, calling `kernel` for each piece. The results are on the host when this returns.

        A pass that names arrays in `reads`, `writes` or `updates` uses only those. Inside `hold`, `defer` leaves the
        results that fit on the device there. `in_order` visits the pieces from first to last, as a prefix sum needs.
        """
        named = ((reads, _c.READ), (writes, _c.WRITE), (updates, _c.READ_WRITE))
        uses = [_c.vs_use(index_among(self._arrays, array), access) for arrays, access in named for array in arrays]
        raised: list[BaseException] = []

        def launch(raw: _c.vs_piece) -> None:
            piece = Piece(raw, self._arrays)
            try:
                with default_stream():
                    kernel(piece)
            finally:
                piece._expire()

        how = _c.vs_pass(_guards.count("repeat", repeat), (_c.vs_use * len(uses))(*uses), len(uses))
        how.defer, how.in_order = defer, in_order
        if progress is not None:
            how.progress = _c.ProgressCallback(_guards.relay(lambda raw: progress(Progress(*_c.fields(raw))), raised))
        report = _c.vs_report()
        was_running, self._running = self._running, True
        try:
            with _guards.read_only(array.host for array in self._arrays):
                self._call("vs_run", how, _c.KernelCallback(_guards.relay(launch, raised)), None, report)
        except StreamError as error:
            if raised and isinstance(raised[0], Exception):
                raise error from raised[0]
            if not raised:
                raise
        finally:
            self._running = was_running
        # Ctrl-C and the like, or a progress callback that failed after the last piece.
        if raised:
            raise raised[0]
        return Report(*_c.fields(report))

    @contextlib.contextmanager
    def hold(self) -> Iterator[None]:
        """Keeps what fits on the device from one `run` to the next. Meanwhile, change an array only inside `edit`."""
        self._call("vs_hold")
        try:
            with _guards.read_only(array.host for array in self._arrays) as self._locked:
                yield
        finally:
            self._locked = None
            self._call("vs_release")

    @contextlib.contextmanager
    def edit(self, array: Array) -> Iterator[NDArray[Any]]:
        """Yields a held array, up to date, for the host to change. The next pass uploads it afresh."""
        index = index_among(self._arrays, array)
        self._call("vs_edit", index)
        locked = self._locked or []
        # Unlocking a view takes its owner's leave, so all are unlocked and the others locked again.
        _guards.set_writable(locked, True)
        _guards.set_writable((other for other in locked if other is not array.host), False)
        try:
            yield array.host
        finally:
            _guards.set_writable(locked, False)
            # A pass inside the block may have put an earlier state on the device.
            self._call("vs_edit", index)

    def flush(self) -> Report:
        """Downloads all deferred results. They also stay on the device."""
        report = _c.vs_report()
        self._call("vs_flush", report)
        return Report(*_c.fields(report))

    def written(self) -> list[Written]:
        """For every row of every writable array, the pass whose results the host holds."""
        count = ctypes.c_size_t()
        self._call("vs_written", None, 0, count)
        ranges = (_c.vs_range * count.value)()
        self._call("vs_written", ranges, len(ranges), count)
        return [
            Written(r.array, range(r.offset, r.offset + r.rows), r.pass_number if r.pass_number >= 0 else None)
            for r in ranges
        ]

    def _call(self, name: str, *arguments: object) -> None:
        if not self._destroy.alive:
            raise UsageError("the pipeline is closed")
        try:
            _c.call(name, self._handle, *arguments)
        except (CallbackError, CudaError) as error:
            error.written = self.written()
            raise


def _destroy(handle: ctypes.c_void_p, arrays: list[Array]) -> None:
    """Takes `arrays` to keep their memory alive for as long as the library may use it."""
    _c.call("vs_destroy", handle)
    arrays.clear()
