"""Takes memory from many kinds of stack, and saves in expected.json what the interpreter says that each stack is."""

import asyncio
import atexit
import ctypes
import gc
import json
import sys
import threading

route = sys.argv[1]
library = (ctypes.PyDLL if route == "held" else ctypes.CDLL)("libscene.so")
allocate = library.take_tensor if route == "tensor" else library.take
expected = []
library.start()


def stack_above():
    frame = sys._getframe(1)
    frames = []
    while frame:
        code = frame.f_code
        frames.append([getattr(code, "co_qualname", code.co_name), code.co_filename, frame.f_lineno])
        frame = frame.f_back
    return frames


def take():
    size = (len(expected) + 1) << 10
    expected.append((size, stack_above(), allocate(size))[:2])


def nested():
    def inner():
        take()
        take()

    inner()
    return [take() for _ in range(2)], (lambda: take())()


class Model:
    take()

    def __init__(self):
        take()

    @property
    def weights(self):
        return max(
            1,
            take() or 0,
        )

    def __del__(self):
        take()


def batches():
    yield take()
    try:
        yield from (take() for _ in range(2))
        yield
    finally:
        take()


async def serve():
    await asyncio.sleep(0)
    take()


async def gather():
    await asyncio.gather(serve(), serve())
    await serve()


def in_thread():
    library.start()
    take()


def größe():
    def 試験():
        take()

    試験()


def recurse(depth):
    return recurse(depth - 1) if depth else take()


def hot_loop():
    """Runs for long enough that the interpreter specialises the calls."""
    for step in range(3000):
        nothing = Model if step % 1000 == 999 else int
        nothing()


def short_lived_code():
    for step in range(12):
        exec(compile("\n" * step + "take()", "<string>", "exec"))
    for step in range(12):
        exec(compile("take()", f"cell-{step:02}.py", "exec"))
    for step in range(12):
        scope = {"take": take}
        exec("\n" * (step % 3) + f"def made_{step:02}():\n take()\nmade_{step:02}()", scope)
        scope.clear()
        gc.collect()


class Survivor:
    """Allocates while the interpreter is being taken apart, when only native frames can be read."""

    def __del__(self, allocate=allocate):
        allocate(512)


def save():
    take()
    with open("expected.json", "w") as file:
        json.dump(expected, file)


nested()
_ = Model().weights
generator = batches()
for _ in range(4):
    next(generator)
generator.close()
asyncio.run(gather())
for daemon in False, True:
    thread = threading.Thread(target=in_thread, daemon=daemon)
    thread.start()
    thread.join()
library.call_back(ctypes.CFUNCTYPE(None)(take))
größe()
recurse(900)
hot_loop()
short_lived_code()
survivor = Survivor()
atexit.register(save)
