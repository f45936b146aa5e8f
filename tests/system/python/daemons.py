"""Exits while a daemon thread is in the hook with a deep stack, whose state the interpreter then frees."""

import ctypes
import threading
import time

library = ctypes.CDLL("libscene.so")
library.start()
started = threading.Event()


def recurse(depth):
    if depth:
        return recurse(depth - 1)
    started.set()
    return library.churn()


def work():
    library.start()
    recurse(400)


threading.Thread(target=work, daemon=True).start()
started.wait()
time.sleep(0.02)
