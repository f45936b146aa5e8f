"""A pool of processes, shared memory, and a library that is looked up by name."""

import ctypes
import hashlib
import mmap
import multiprocessing
import subprocess
import sys


def digest(number):
    with mmap.mmap(-1, 1 << 20) as memory:
        memory.write(bytes([number]) * 1000)
        return hashlib.sha256(memory).hexdigest()[:8]


if __name__ == "__main__":
    with multiprocessing.get_context(sys.argv[1]).Pool(3, maxtasksperchild=1) as pool:
        print(pool.map(digest, range(6)))
    print(hasattr(ctypes.CDLL(None), "cuInit"), subprocess.check_output(["echo", "child"]))
