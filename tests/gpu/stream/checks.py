"""What only a real driver can confirm: kinds of host memory, streams, the default budget and a kernel that faults."""

import os
import tempfile

import cupy
import cupyx
import numpy as np
import torch

import vramscope_stream as vs

ROWS = 6_000_011
BUDGET = 48 << 20


def double(x, y):
    return lambda piece: cupy.multiply(cupy.asarray(piece[x]), 2, out=cupy.asarray(piece[y]))


def doubled(source, target, **options):
    """Doubles `source` into `target`, twice, and gives the report."""
    with vs.Pipeline(**{"budget": BUDGET, **options}) as pipeline:
        report = pipeline.run(double(pipeline.read(source), pipeline.write(target)), repeat=2)
    assert np.array_equal(target, 2 * source)
    return report


def pinned_memory_is_not_staged():
    source = torch.arange(ROWS + 3).pin_memory().numpy()[3:]
    report = doubled(source, cupyx.zeros_pinned(ROWS, np.int64))
    assert report.staged_bytes == report.pinned_bytes == 0, report


def neighbours_in_one_page_can_be_registered():
    both = np.arange(2 * ROWS)
    report = doubled(both[:ROWS], both[ROWS:], pageable="register")
    assert report.staged_bytes == 0, report
    assert np.array_equal(cupy.asarray(both).get(), both)


def partly_pinned_memory_is_staged():
    source = np.arange(ROWS)
    cupy.cuda.runtime.hostRegister(source.ctypes.data, source.nbytes // 2, 0)
    try:
        assert doubled(source, cupyx.zeros_pinned(ROWS, np.int64), pageable="register").staged_bytes > 0
    finally:
        cupy.cuda.runtime.hostUnregister(source.ctypes.data)


def a_read_only_file_is_staged():
    with tempfile.NamedTemporaryFile() as file:
        np.arange(ROWS).tofile(file.name)
        report = doubled(np.memmap(file.name, np.int64, "r"), np.zeros(ROWS, np.int64), pageable="register")
    assert report.staged_bytes == report.uploaded_bytes, report


def the_default_budget_keeps_everything_that_fits():
    source = np.arange(ROWS)
    assert doubled(source, np.zeros_like(source), budget=None).uploaded_bytes == source.nbytes


def side_streams_cannot_race():
    source, target = np.arange(ROWS), np.zeros(ROWS, np.int64)
    with vs.Pipeline(BUDGET) as pipeline, cupy.cuda.Stream(non_blocking=True), torch.cuda.stream(torch.cuda.Stream()):
        x, y = pipeline.read(source), pipeline.write(target)

        def slowly(piece):
            torch.cuda._sleep(2_000_000)
            double(x, y)(piece)
            result = torch.as_tensor(piece[y], device="cuda")
            assert result.data_ptr() == cupy.asarray(piece[y]).data.ptr == piece[y].pointer
            result.add_(1)

        pipeline.run(slowly, repeat=2)
    assert np.array_equal(target, 2 * source + 1)


def a_faulting_kernel_leaves_a_true_account():
    """Last, because the context is lost."""
    fault = cupy.RawKernel('extern "C" __global__ void fault() { __trap(); }', "fault")
    source, target = np.arange(1, ROWS), np.zeros(ROWS - 1, np.int64)
    with vs.Pipeline(BUDGET) as pipeline:
        x, y = pipeline.read(source), pipeline.write(target)

        def kernel(piece):
            double(x, y)(piece)
            if piece.offset > ROWS // 2:
                fault((1,), (1,), ())

        try:
            pipeline.run(kernel, in_order=True)
        except vs.CudaError as error:
            written = error.written
    assert (written[0].pass_number, written[-1].pass_number) == (1, 0), written
    for part in written:
        rows = slice(part.rows.start, part.rows.stop)
        assert part.pass_number is None or np.array_equal(target[rows], 2 * source[rows] * part.pass_number), part


failed = False
for check in [
    pinned_memory_is_not_staged,
    neighbours_in_one_page_can_be_registered,
    partly_pinned_memory_is_staged,
    a_read_only_file_is_staged,
    the_default_budget_keeps_everything_that_fits,
    side_streams_cannot_race,
    a_faulting_kernel_leaves_a_true_account,
]:
    try:
        check()
        print("ok  ", check.__name__, flush=True)
    except Exception as error:
        failed = True
        print("FAIL", check.__name__, f"{error!r} {error.__cause__!r}"[:300], flush=True)
# Freeing CuPy's and PyTorch's objects in a lost context only prints errors.
os._exit(failed)
