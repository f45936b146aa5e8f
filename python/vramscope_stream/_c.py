"""The declarations of vramscope_stream.h."""

import ctypes
import functools
import sys
from ctypes import CFUNCTYPE, POINTER, c_bool, c_char_p, c_double, c_int, c_int64, c_size_t, c_uint64, c_void_p
from pathlib import Path

from ._errors import BudgetError, CallbackError, CudaError, NoDriverError, StreamError, UsageError

READ, WRITE, READ_WRITE = 1, 2, 3
PAGEABLE = {"auto": 0, "stage": 1, "register": 2}
ERRORS = {1: UsageError, 2: NoDriverError, 3: UsageError, 4: BudgetError, 5: CudaError, 6: CallbackError}


class vs_options(ctypes.Structure):
    _fields_ = (
        ("budget", c_size_t),
        ("piece_rows", c_size_t),
        ("pinned_limit", c_size_t),
        ("copy_threads", c_size_t),
        ("staging_bytes", c_size_t),
        ("stream", c_void_p),
        ("pageable", c_int),
    )


class vs_piece(ctypes.Structure):
    _fields_ = (
        ("pass_number", c_uint64),
        ("offset", c_size_t),
        ("rows", c_size_t),
        ("stream", c_void_p),
        ("data", POINTER(c_size_t)),
        ("halo_before", POINTER(c_size_t)),
        ("halo_after", POINTER(c_size_t)),
    )


class vs_progress(ctypes.Structure):
    _fields_ = (
        ("pass_number", c_uint64),
        ("rows_done", c_size_t),
        ("rows", c_size_t),
        ("uploaded_bytes", c_uint64),
        ("downloaded_bytes", c_uint64),
    )


# Both callbacks leave out their last argument, `user`, which C's calling convention allows.
KernelCallback = CFUNCTYPE(c_int, POINTER(vs_piece))
ProgressCallback = CFUNCTYPE(None, POINTER(vs_progress))


class vs_use(ctypes.Structure):
    _fields_ = (("array", c_size_t), ("access", c_int))


class vs_pass(ctypes.Structure):
    _fields_ = (
        ("repeat", c_size_t),
        ("uses", POINTER(vs_use)),
        ("use_count", c_size_t),
        ("progress", ProgressCallback),
        ("defer", c_bool),
        ("in_order", c_bool),
    )


class vs_report(ctypes.Structure):
    _fields_ = (
        ("uploaded_bytes", c_uint64),
        ("downloaded_bytes", c_uint64),
        ("staged_bytes", c_uint64),
        ("seconds", c_double),
        ("setup_seconds", c_double),
        ("pieces", c_size_t),
        ("piece_rows", c_size_t),
        ("device_bytes", c_size_t),
        ("resident_bytes", c_size_t),
        ("pinned_bytes", c_size_t),
    )


class vs_range(ctypes.Structure):
    _fields_ = (("array", c_size_t), ("offset", c_size_t), ("rows", c_size_t), ("pass_number", c_int64))


ARGUMENTS: dict[str, list[type]] = {
    "vs_create": [POINTER(vs_options), POINTER(c_void_p)],
    "vs_create_on": [c_int, POINTER(vs_options), POINTER(c_void_p)],
    "vs_destroy": [c_void_p],
    "vs_add_with_halo": [c_void_p, c_void_p, c_size_t, c_size_t, c_int, c_size_t],
    "vs_add_whole": [c_void_p, c_void_p, c_size_t, c_int],
    "vs_add_reduction": [c_void_p, c_void_p, c_size_t],
    "vs_run": [c_void_p, POINTER(vs_pass), KernelCallback, c_void_p, POINTER(vs_report)],
    "vs_hold": [c_void_p],
    "vs_release": [c_void_p],
    "vs_edit": [c_void_p, c_size_t],
    "vs_flush": [c_void_p, POINTER(vs_report)],
    "vs_written": [c_void_p, POINTER(vs_range), c_size_t, POINTER(c_size_t)],
}


@functools.cache
def library() -> ctypes.CDLL:
    path = Path(__file__).with_name("vramscope_stream.dll" if sys.platform == "win32" else "libvramscope_stream.so")
    if not path.exists():
        raise StreamError(f"{path} is missing: `cargo build --release -p vramscope-stream-c` builds it")
    loaded = ctypes.CDLL(str(path))
    for name, arguments in ARGUMENTS.items():
        getattr(loaded, name).argtypes = arguments
    loaded.vs_last_error.restype = c_char_p
    return loaded


def call(name: str, *arguments: object) -> None:
    if status := getattr(library(), name)(*arguments):
        raise ERRORS.get(status, StreamError)(library().vs_last_error().decode())


def fields(structure: ctypes.Structure) -> list[int]:
    return [getattr(structure, field[0]) for field in structure._fields_]
