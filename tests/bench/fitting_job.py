"""The measurement of fitting_job.sh, which says what it is. The argument is the job's log."""

import gzip
import re
import statistics
import subprocess
import sys

RUN = ["vramscope", "run", "-o", "job.trace"]
WAYS = {"alone": [], "run": [*RUN, "--"], "run --spill": [*RUN, "--limit", "8G", "--spill", "--"]}
RUN_COUNT = 15
STEP_COUNT = 100
# The first two steps fill the pool, and over half the GPU. The pager follows 10,000 launches from then on, which end in
# the fourteenth.
PHASES = {"Steps 3 to 13": slice(2, 13), "Later steps": slice(14, None)}


def lengthened(log: str) -> str:
    """From its third step on, the job repeats itself exactly."""
    start, first, second, third, *_ = re.split(r"^(?=L 2 )", log, flags=re.MULTILINE)
    return start + first + second + third * (STEP_COUNT - 1)


def step_milliseconds(before: list[str], log: str) -> list[float]:
    job = subprocess.run([*before, "replay"], input=log, text=True, capture_output=True, check=True)
    return [int(figure) / 1000 for figure in re.findall(r"step_microseconds\W+(\d+)", job.stdout)]


def main() -> None:
    with gzip.open(sys.argv[1], "rt") as file:
        log = lengthened(file.read())

    # The ways take turns, so that a machine whose speed drifts treats them alike.
    runs: dict[str, list[list[float]]] = {way: [] for way in WAYS}
    for _ in range(RUN_COUNT):
        for way, before in WAYS.items():
            runs[way].append(step_milliseconds(before, log))

    for phase, steps in PHASES.items():
        for way in WAYS:
            medians = [statistics.median(times[steps]) for times in runs[way]]
            print(f"{phase}, {way}: {min(medians):.2f} ms in the fastest run, and {max(medians):.2f} in the slowest")


if __name__ == "__main__":
    main()
