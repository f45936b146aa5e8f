import _thread
import ctypes
import functools
import gc
import weakref

import numpy as np
import pytest

import vramscope_stream as vs
from vramscope_stream import _guards

ROWS = 200_003
BUDGET = 2 << 20


def accumulate(gpu, x, y):
    return lambda piece: gpu.launch(piece, lambda x, y: np.add(y, x, out=y), piece[x], piece[y])


def test_shapes_types_whole_arrays_and_reductions(gpu):
    points = np.random.default_rng(0).integers(0, 9, (ROWS, 2, 3)).astype(np.float32)
    weights, out, total = np.array([1, 2, 3], np.int16), np.zeros((ROWS, 2)), np.array(0.5)
    seen = []
    with vs.Pipeline(2.1e6) as pipeline:
        arrays = (
            pipeline.read(points),
            pipeline.read(weights, whole=True),
            pipeline.write(out),
            pipeline.reduction(total),
        )
        nothing = pipeline.read(np.empty((ROWS, 0)))

        def weigh(points, weights, out, total):
            out[:] = points @ weights
            total += out.sum()

        def kernel(piece):
            assert piece[nothing].shape == (piece.rows, 0)
            gpu.launch(piece, weigh, *(piece[array] for array in arrays))

        report = pipeline.run(kernel, repeat=2, progress=seen.append)
    assert np.array_equal(out, points @ weights) and total == 0.5 + out.sum()
    assert report.pieces > 4 and report.device_bytes == BUDGET and report.seconds > report.setup_seconds > 0
    assert (seen[-1].pass_number, seen[-1].rows_done, seen[-1].rows) == (2, ROWS, ROWS)


def test_a_stencil_over_a_mapped_file(gpu, tmp_path):
    def smooth(rows):
        return (rows[:-2] + 2 * rows[1:-1] + rows[2:]) // 4

    image = np.memmap(tmp_path / "image", np.int32, "w+", shape=(3_001, 101))
    image[:] = expected = np.random.default_rng(0).integers(0, 1 << 20, image.shape, np.int32)
    with vs.Pipeline(BUDGET, piece_rows=128) as pipeline:
        old, new = pipeline.read_write(image, halo=1), pipeline.read_write(np.zeros_like(expected), halo=1)

        def step(piece):
            before, after = piece.halo(old)

            def kernel(own, wide, result):
                result[:] = own
                result[1 - before : len(own) - 1 + after] = smooth(wide)

            gpu.launch(piece, kernel, piece[old], piece.with_halo(old), piece[new])

        with pipeline.hold():
            for _ in range(4):
                report = pipeline.run(step, reads=[old], writes=[new], defer=True)
                expected[1:-1] = smooth(expected)
                old, new = new, old
    assert 0 < report.uploaded_bytes < image.nbytes / 2
    assert np.array_equal(np.fromfile(tmp_path / "image", np.int32), expected.ravel())


def test_the_host_may_change_anything_between_runs(gpu):
    source, sums = np.ones(ROWS), np.zeros(ROWS)
    with vs.Pipeline(BUDGET, device=0, piece_rows=8192) as pipeline:
        kernel = accumulate(gpu, pipeline.read(source), pipeline.read_write(sums))
        pipeline.run(kernel)
        source[:] = 10
        sums += 100
        pipeline.run(kernel)
        assert (sums == 111).all()


def test_held_arrays_change_only_through_edit(gpu):
    owner, sums = np.ones((2, ROWS)), np.zeros(ROWS)
    source = owner[1]
    with vs.Pipeline(BUDGET, piece_rows=8192) as pipeline:
        x, y = pipeline.read(source), pipeline.read_write(sums)
        pipeline.read(owner.reshape(ROWS, 2))
        run = functools.partial(pipeline.run, accumulate(gpu, x, y), reads=[x], updates=[y], defer=True)
        with pipeline.hold():
            first, second = run(), run()
            assert second.uploaded_bytes < first.uploaded_bytes
            with pytest.raises(ValueError, match="read-only"):
                source[0] = 10
            with pipeline.edit(x) as editable:
                editable[:] = 10
                assert not sums.flags.writeable
            assert not source.flags.writeable
            run()
            assert pipeline.flush().downloaded_bytes > 0 and (sums == 12).all()
            run()
        assert (sums == 22).all() and source.flags.writeable and sums.flags.writeable


def test_locks_are_lifted_from_owners_views_and_foreign_buffers():
    owner = np.zeros(8)
    foreign = np.asarray(type("Foreign", (), {"__array_interface__": np.zeros(1).__array_interface__})())
    arrays = [owner[2:], owner, owner[:2], foreign]
    with _guards.read_only(arrays):
        assert not any(array.flags.writeable for array in arrays[:3])
    assert all(array.flags.writeable for array in arrays)


def test_a_failed_callback_keeps_its_exception_and_says_what_was_written(gpu):
    source, sums = np.ones(ROWS), np.zeros(ROWS)
    with vs.Pipeline(BUDGET, piece_rows=8192) as pipeline:
        kernel = accumulate(gpu, pipeline.read(source), pipeline.read_write(sums))
        with pytest.raises(vs.CallbackError, match=r"rows 16384\.\.24576") as raised:
            pipeline.run(lambda piece: kernel(piece) if piece.offset < 16384 else 1 / 0, in_order=True)
    assert isinstance(raised.value.__cause__, ZeroDivisionError)
    assert raised.value.written == [vs.Written(1, range(16384), 1), vs.Written(1, range(16384, ROWS), 0)]
    assert sums.sum() == sums[:16384].sum() == 16384


def test_a_kernel_fault(gpu):
    with vs.Pipeline(BUDGET) as pipeline, pytest.raises(vs.CudaError, match="illegal memory access") as raised:
        pipeline.write(np.zeros(ROWS))
        pipeline.run(gpu.launch_fault)
    assert raised.value.written == [vs.Written(0, range(ROWS), 0)]


def test_a_failed_progress_callback_is_not_lost(gpu):
    with vs.Pipeline(BUDGET) as pipeline, pytest.raises((vs.CallbackError, ZeroDivisionError)):
        pipeline.read(np.zeros(ROWS))
        pipeline.run(lambda piece: None, progress=lambda progress: 1 / (progress.rows - progress.rows_done))


def test_ctrl_c_that_arrives_in_c_code_fails_the_next_callback():
    raised, called = [], []
    callback = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.POINTER(ctypes.c_int))(_guards.relay(called.append, raised))
    call = functools.partial(callback, ctypes.pointer(ctypes.c_int()))
    # No bytecode runs between these calls, so the interrupt is still pending as the second callback starts.
    results = list(map(functools.partial.__call__, [call, functools.partial(_thread.interrupt_main), call]))
    assert results == [0, None, 1] and len(called) == 1 and isinstance(raised[0], KeyboardInterrupt)


def test_ctrl_c_stays_ctrl_c(gpu):
    def interrupted(piece):
        raise KeyboardInterrupt

    with vs.Pipeline(BUDGET) as pipeline, pytest.raises(KeyboardInterrupt):
        pipeline.read(np.zeros(ROWS))
        pipeline.run(interrupted)


def test_a_pipeline_keeps_its_arrays_alive_and_cleans_up_when_forgotten(gpu):
    pipeline = vs.Pipeline(BUDGET)
    array = weakref.ref(pipeline.read(np.zeros(ROWS)).host)
    pipeline.run(lambda piece: None)
    assert array() is not None and gpu.objects()[0] > 0
    del pipeline
    gc.collect()
    assert array() is None


@pytest.mark.parametrize(
    ("mistake", "words"),
    [
        (lambda p, x: p.read([1, 2]), "NumPy array, not list"),
        (lambda p, x: p.read(np.ma.zeros(4)), "plain NumPy array"),
        (lambda p, x: p.read(np.zeros(8)[::2]), "ascontiguousarray"),
        (lambda p, x: p.read(np.zeros((4, 2), order="F")), "transpose"),
        (lambda p, x: p.read(np.zeros(4, object)), "type object"),
        (lambda p, x: p.read(np.zeros(4, np.dtype("f4").newbyteorder())), "astype"),
        (lambda p, x: p.read(np.array(1.0)), "whole=True"),
        (lambda p, x: p.read(np.zeros(5)), "5 rows but array 0 has 4"),
        (lambda p, x: p.read(np.zeros(4), halo=-1), "halo must be a number from 0"),
        (lambda p, x: p.write(np.frombuffer(bytes(32))), "read-only"),
        (lambda p, x: p.write(x.host[:]), "overlap"),
        (lambda p, x: p.run(print, reads=[x.host]), "not ndarray"),
        (lambda p, x: p.run(print, repeat=0), "repeat must be a number from 1"),
        (lambda p, x: p.run(print, defer=True), "holds its arrays"),
        (lambda p, x: (p.run((kept := []).append), kept[0][x]), "only during its callback"),
        (lambda p, x: (p.close(), p.run(print)), "closed"),
        (lambda p, x: vs.Pipeline("16GB"), "budget, in bytes, must be a number"),
        (lambda p, x: vs.Pipeline(0), "must be a number from 1"),
        (lambda p, x: vs.Pipeline(float("nan")), "not nan"),
        (lambda p, x: vs.Pipeline(pageable="pin"), "auto, stage, register"),
    ],
)
def test_mistakes_are_explained(gpu, mistake, words):
    with vs.Pipeline(BUDGET) as pipeline, pytest.raises(vs.UsageError, match=words):
        mistake(pipeline, pipeline.read(np.zeros(4)))


def test_a_budget_in_gigabytes_by_mistake(gpu):
    with vs.Pipeline(16) as pipeline, pytest.raises(vs.BudgetError, match="a budget of 16 bytes"):
        pipeline.read(np.zeros(4))
        pipeline.run(print)
