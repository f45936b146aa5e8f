"""The measurements of collector.sh, which says what they are. Arguments choose among: events idle fixed."""

import os
import resource
import statistics
import subprocess
import sys
import time
from pathlib import Path

EVENTS = 100_000_000
IDLE_SECONDS = 60
MIB = 1 << 20
RUN = ["vramscope", "run", "-o", "job.trace", "--json", "job.json", "--"]


def events() -> None:
    for count in 1, 8:
        script = f"for _ in $(seq {count}); do events {EVENTS // count} & done; wait"
        job = subprocess.Popen([*RUN, "sh", "-c", script], stderr=subprocess.DEVNULL)
        _, status, usage = os.wait4(job.pid, 0)
        # The largest of the collector and its descendants, which are smaller.
        resident, trace = usage.ru_maxrss << 10, Path("job.trace").stat().st_size
        print(f"{EVENTS:,} events, {count} processes: collector {resident / MIB:.0f} MiB, trace {trace / MIB:.2f} MiB")
        if status != 0 or resident >= 256 * MIB or trace >= 64 * MIB:
            sys.exit("that is past the bound")


def idle() -> None:
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    quiet = subprocess.DEVNULL
    job = subprocess.Popen([*RUN, "solver", "take", "wait"], stdin=subprocess.PIPE, stdout=quiet, stderr=quiet)
    time.sleep(IDLE_SECONDS)
    job.communicate()
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    seconds = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
    print(f"idle for {IDLE_SECONDS} s: {seconds / IDLE_SECONDS:.2%} of a core, the program's start included")


def fixed() -> None:
    def milliseconds(command: list[str]) -> float:
        start = time.perf_counter()
        subprocess.run(command, stderr=subprocess.DEVNULL, check=True)
        return (time.perf_counter() - start) * 1000

    plain, recorded = ([milliseconds(command) for _ in range(100)] for command in (["true"], [*RUN, "true"]))
    print(f"true, median of 100: {statistics.median(plain):.1f} ms, and {statistics.median(recorded):.1f} ms under run")


for name in sys.argv[1:] or ["events", "idle", "fixed"]:
    {"events": events, "idle": idle, "fixed": fixed}[name]()
