"""Loads the stand-in driver that tests/system/stream-python.sh builds. Its device memory is host memory."""

import ctypes
import os
import types

import numpy as np
import pytest

driver = ctypes.CDLL(os.environ["LAZY_DRIVER"])
HostFunction = ctypes.CFUNCTYPE(None, ctypes.c_void_p)


class Gpu:
    def __init__(self):
        self.kernels = []
        self.errors = []

    def view(self, device_array):
        """Reads the interface as CuPy and PyTorch do."""
        return np.asarray(types.SimpleNamespace(__array_interface__=device_array.__cuda_array_interface__))

    def launch(self, piece, kernel, *device_arrays):
        """Puts `kernel` in the piece's stream. It runs whenever the driver's mood says."""
        views = [self.view(array) for array in device_arrays]

        def run(_):
            try:
                kernel(*views)
            except Exception as error:
                self.errors.append(error)

        self.kernels.append(HostFunction(run))
        driver.cuLaunchHostFunc(ctypes.c_void_p(piece.stream), self.kernels[-1], None)

    def launch_fault(self, piece):
        driver.lazy_launch_fault(ctypes.c_void_p(piece.stream))

    def objects(self):
        counts = (ctypes.c_uint64 * 12)()
        driver.lazy_counts(0, counts)
        return tuple(counts[:3])


@pytest.fixture(params=[0b101, 0b010], ids=["late kernels", "late copies"])
def gpu(request):
    driver.lazy_install(0, request.param, ctypes.c_uint64(1 << 30))
    gpu = Gpu()
    yield gpu
    assert gpu.errors == []
    assert gpu.objects() == (0, 0, 0), "something was leaked, left in flight or misused"
