"""Runs CuPy or PyTorch code over NumPy arrays larger than the GPU, at the speed of the link.

with vramscope_stream.Pipeline(budget=16e9) as pipeline:
    x, y = pipeline.read(inputs), pipeline.write(outputs)
    pipeline.run(lambda piece: cupy.sqrt(cupy.asarray(piece[x]), out=cupy.asarray(piece[y])))
"""

from ._errors import BudgetError, CallbackError, CudaError, NoDriverError, StreamError, UsageError, Written
from ._piece import Array, DeviceArray, Piece
from ._pipeline import Pipeline, Progress, Report

__all__ = [
    "Array",
    "BudgetError",
    "CallbackError",
    "CudaError",
    "DeviceArray",
    "NoDriverError",
    "Piece",
    "Pipeline",
    "Progress",
    "Report",
    "StreamError",
    "UsageError",
    "Written",
]
