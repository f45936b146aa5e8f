"""Smooths a mapped file with CuPy and sums it with PyTorch, with a budget of half the data. Checks every element."""

import tempfile

import cupy
import numpy as np
import torch

import vramscope_stream

STEPS = 4


def smooth(rows):
    return (rows[:-2] + 2 * rows[1:-1] + rows[2:]) // 4


with tempfile.TemporaryFile() as file:
    image = np.memmap(file, np.int32, "w+", shape=(50_021, 1_001))
    image[:] = np.random.default_rng(0).integers(0, 1 << 20, image.shape, np.int32)
    expected = np.array(image)
    for _ in range(STEPS):
        expected[1:-1] = smooth(expected)

    with vramscope_stream.Pipeline(budget=image.nbytes) as pipeline:
        old = pipeline.read_write(image, halo=1)
        new = pipeline.read_write(np.empty(image.shape, image.dtype), halo=1)
        total = pipeline.reduction(np.zeros(1, np.int64))

        def step(piece: vramscope_stream.Piece) -> None:
            before, after = piece.halo(old)
            result = cupy.asarray(piece[new])
            # The first and last rows of the image have no halo, and stay as they are.
            result[:] = cupy.asarray(piece[old])
            result[1 - before : piece.rows - 1 + after] = smooth(cupy.asarray(piece.with_halo(old)))
            torch.as_tensor(piece[total], device="cuda").add_(torch.as_tensor(piece[new], device="cuda").sum())

        with pipeline.hold():
            for number in range(1, STEPS + 1):
                report = pipeline.run(step, reads=[old], writes=[new], updates=[total], defer=True)
                print(f"step {number}: {report.uploaded_bytes >> 20} MiB up, {report.downloaded_bytes >> 20} MiB down")
                old, new = new, old

    np.testing.assert_array_equal(old.host, expected)
    assert total.host[0] == expected.sum(dtype=np.int64)
    print(f"all {expected.size} elements and their sum match the CPU")
