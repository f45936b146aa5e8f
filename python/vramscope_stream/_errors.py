"""What can go wrong. After any of these, no copy or kernel of the pipeline is in flight."""

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Written:
    """Rows of a host array (bytes, if the array is whole), and the pass whose results they hold."""

    array: int
    """The array's `index`."""
    rows: range
    pass_number: int | None
    """0 if no pass has written them. None if a download into them broke off: they may hold anything."""


class StreamError(Exception):
    """The base of the library's errors."""

    written: Sequence[Written] = ()
    """After a pass that stopped, what every row of every writable array holds."""


class UsageError(StreamError, ValueError):
    """An argument makes no sense, or the call is not allowed now."""


class NoDriverError(StreamError):
    """This machine has no usable NVIDIA driver."""


class BudgetError(StreamError):
    """The budget cannot hold the whole arrays and one row of the others."""


class CudaError(StreamError):
    """A kernel, a copy or another driver call failed."""


class CallbackError(StreamError):
    """A callback raised the exception in `__cause__`."""
