"""Keeps Python's freedoms from turning into wrong results."""

import contextlib
import numbers
from collections.abc import Callable, Generator, Iterable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._errors import UsageError


def count(name: str, value: float | None, least: int = 1, most: int = 2**63 - 1) -> int:
    """`value` as an integer, or 0 for None. ctypes would wrap a number that is out of range."""
    if value is None:
        return 0
    if isinstance(value, bool) or not isinstance(value, numbers.Real) or not least <= float(value) <= most:
        raise UsageError(f"{name} must be a number from {least} to {most}, not {value!r}")
    return int(value)


def check_array(data: object, *, written: bool, whole: bool) -> None:
    if not isinstance(data, np.ndarray) or isinstance(data, np.ma.MaskedArray):
        raise UsageError(f"expected a plain NumPy array, not {type(data).__name__}")
    if not data.flags.c_contiguous:
        advice = "add its transpose, .T" if data.flags.f_contiguous else "copy it with numpy.ascontiguousarray"
        raise UsageError(f"the array's rows are not contiguous in memory: {advice}")
    if data.dtype.hasobject or not data.dtype.isnative:
        raise UsageError(f"a GPU cannot use elements of type {data.dtype}: convert them with .astype")
    if written and not data.flags.writeable:
        raise UsageError("the array is read-only, so results cannot be written to it")
    if data.ndim == 0 and not whole:
        raise UsageError("an array with no dimensions has no rows: add it with whole=True")


@contextlib.contextmanager
def read_only(arrays: Iterable[NDArray[Any]]) -> Iterator[list[NDArray[Any]]]:
    """Makes NumPy refuse writes to `arrays`, and yields those that it locked."""
    locked: list[NDArray[Any]] = []
    # A view can be made writable again only after the array that owns its memory.
    for array in sorted(arrays, key=_depth, reverse=True):
        # Over some foreign buffers, such as PyTorch's, NumPy could never lift the lock.
        with contextlib.suppress(ValueError):
            if array.flags.writeable:
                array.flags.writeable = True
                array.flags.writeable = False
                locked.insert(0, array)
    try:
        yield locked
    finally:
        set_writable(locked, True)


def set_writable(arrays: Iterable[NDArray[Any]], writable: bool) -> None:
    for array in arrays:
        array.flags.writeable = writable


def _depth(array: NDArray[Any]) -> int:
    return 1 + _depth(array.base) if isinstance(array.base, np.ndarray) else 0


def relay(function: Callable[[Any], object], raised: list[BaseException]) -> Callable[[Any], int]:
    """Wraps `function` as a C callback that returns 0, or 1 once anything has been put in `raised`.

    Python handles a pending Ctrl-C as a function starts, outside any `try` in it. ctypes would print the exception and
    carry on, and the piece would count as computed. A generator resumes inside its `try`.
    """

    def serve() -> Generator[int, Any, None]:
        try:
            pointer = yield 0
            while not raised:
                function(pointer.contents)
                pointer = yield 0
        except GeneratorExit:
            raise
        except BaseException as error:
            raised.append(error)
        while True:
            yield 1

    server = serve()
    next(server)
    return server.send
