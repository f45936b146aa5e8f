#!/usr/bin/env python3
"""Times a step of each job with no limit, under --spill, and with what a user would do instead.

Usage: bench.py PATH/TO/vramscope [--only WORD]
It needs PyTorch, torchvision, transformers, CuPy, Flax and pynvml, and a GPU of 40 GB or more to itself. It prints a
Markdown table, and fails if a run fails, passes its limit, or gets another result than the run with no limit.
"""

import argparse
import importlib.util
import json
import math
import os
import statistics
import subprocess
import sys
import tempfile
from dataclasses import dataclass, field
from pathlib import Path

WORKLOADS = Path(__file__).resolve().parent / "workloads.py"
GiB = 1 << 30
# Some kernels add in no fixed order, and cuDNN picks its algorithms by the memory that is free.
TOLERANCE = 2e-3
HEADER = (
    "| Seconds a step | Limit | No limit | `--spill` | Times slower | In RAM | With a code change |\n"
    "|---|---|---|---|---|---|---|"
)


@dataclass(frozen=True)
class Peer:
    """Another way to fit the job. It runs with no limit, and the table gives the memory that it took."""

    title: str
    workload: str
    package: str


@dataclass(frozen=True)
class Job:
    title: str
    workload: str
    limit_gib: int
    environment: dict[str, str] = field(default_factory=dict)
    # Added only under the limit.
    limited_environment: dict[str, str] = field(default_factory=dict)
    peer: Peer | None = None
    runs: int = 1


SAVE_ON_CPU = Peer("`save_on_cpu`", "resnet_with_save_on_cpu", "torch")
ACCELERATE = Peer("accelerate's offload", "generate_with_accelerate", "accelerate")
ALLOCATOR = "PYTORCH_CUDA_ALLOC_CONF"
# JAX's pool is a fraction of the card, and so of the limit.
LARGE_POOL = {"XLA_PYTHON_CLIENT_MEM_FRACTION": "3"}
NO_GRAPHS = {"XLA_FLAGS": "--xla_gpu_enable_command_buffer="}
JOBS = {
    "resnet-native": Job("ResNet-50", "resnet", 4, peer=SAVE_ON_CPU),
    "resnet-expandable": Job("ResNet-50, expandable segments", "resnet", 4, {ALLOCATOR: "expandable_segments:True"}),
    "resnet-async": Job("ResNet-50, `cudaMallocAsync`", "resnet", 4, {ALLOCATOR: "backend:cudaMallocAsync"}),
    # Any cost here is smaller than the difference between two runs, so it takes several.
    "resnet-fits": Job("ResNet-50, which fits", "resnet", 16, runs=5),
    "generate": Job("Generation", "generate", 6, peer=ACCELERATE),
    "finetune": Job("Fine-tuning", "finetune", 24),
    "cupy": Job("Conjugate gradients in CuPy", "conjugate_gradients", 4),
    "jax-kernels": Job("Flax, without graphs", "flax", 6, NO_GRAPHS, LARGE_POOL),
    "jax-graphs": Job("Flax, as one graph", "flax", 6, {}, LARGE_POOL),
}


class RunFailed(Exception):
    pass


def start(workload, environment, before=()):
    """It imports its packages, and then waits for `finish`."""
    env = {**os.environ, ALLOCATOR: "", **environment}
    pipes = {name: subprocess.PIPE for name in ("stdin", "stdout", "stderr")}
    return subprocess.Popen([*before, sys.executable, WORKLOADS, workload], text=True, env=env, **pipes)


def finish(process):
    """Lets the workload run, and returns what it says of itself."""
    with process:
        try:
            stdout, stderr = process.communicate("go\n", timeout=240)
        except subprocess.TimeoutExpired as error:
            # vramscope passes this signal on. A kill would leave the job on the GPU, to slow down the later runs.
            process.terminate()
            raise RunFailed(f"no end after {error.timeout:.0f} s") from None
    if process.returncode:
        last_error = [line for line in stderr.splitlines() if "Error" in line][-1:]
        raise RunFailed(f"exit {process.returncode}: {last_error[0] if last_error else stderr[-600:]}")
    return next(json.loads(line[7:]) for line in stdout.splitlines() if line.startswith("RESULT "))


def start_each_way(tool, job, report):
    limit = ["--limit", f"{job.limit_gib}GiB", "--spill"]
    traced = [tool, "run", "--json", report, "-o", report.with_suffix(".trace"), *limit, "--"]
    ways = {
        "no limit": start(job.workload, job.environment),
        "spill": start(job.workload, {**job.environment, **job.limited_environment}, traced),
    }
    if job.peer and importlib.util.find_spec(job.peer.package):
        ways["peer"] = start(job.peer.workload, job.environment)
    return ways


def ram_taken(job, said, report):
    device = json.loads(report.read_text())["processes"][0]["devices"][0]
    if said["nvml_peak"] > job.limit_gib * GiB:
        raise RunFailed(f"NVML saw {said['nvml_peak'] >> 20} MiB, which is over the limit")
    if device["paging"]["driver_is_too_old"]:
        raise RunFailed("the driver is too old for paging")
    return device["peak_spilled_bytes"]


def check_result(said, unlimited):
    if unlimited and not math.isclose(said["value"], unlimited[0]["value"], rel_tol=TOLERANCE):
        raise RunFailed(f"the result is {said['value']}, and {unlimited[0]['value']} with no limit")


def seconds(runs):
    """The median, with the range if there were several runs."""
    if not runs:
        return "failed"
    times = [said["seconds"] for said in runs]
    spread = f" ({min(times):.3g} to {max(times):.3g})" if len(times) > 1 else ""
    return f"{statistics.median(times):.3g}{spread}"


def peer_cell(peer, runs):
    if not peer:
        return ""
    if runs is None:
        return f"{peer.title}: skipped, since {peer.package} is not installed"
    memory = f", in {runs[0]['nvml_peak'] / GiB:.1f} GiB" if runs else ""
    return f"{peer.title}: {seconds(runs)}{memory}"


def times_slower(results):
    if not results["no limit"] or not results["spill"]:
        return ""
    unlimited, limited = (statistics.median(said["seconds"] for said in results[way]) for way in ("no limit", "spill"))
    return f"{limited / unlimited:.2f}"


def row(job, results):
    in_ram = [said["ram_bytes"] for said in results["spill"]]
    cells = [
        job.title,
        f"{job.limit_gib} GiB",
        seconds(results["no limit"]),
        seconds(results["spill"]),
        times_slower(results),
        f"{max(in_ram) / GiB:.1f} GiB" if in_ram else "",
        peer_cell(job.peer, results.get("peer")),
    ]
    return f"| {' | '.join(cells)} |"


def measure(tool, job):
    """Returns the job's row of the table, and what went wrong. One failed run does not cost the others' figures."""
    with tempfile.TemporaryDirectory() as folder:
        # Importing takes longer than most runs, so all do that side by side before the first is timed.
        reports = [Path(folder, f"{number}.json") for number in range(job.runs)]
        rounds = [start_each_way(tool, job, report) for report in reports]
        for ways in rounds:
            for process in ways.values():
                process.stdout.readline()

        # The ways take turns, so that a machine whose speed drifts treats them alike.
        results, problems = {way: [] for way in rounds[0]}, []
        for ways, report in zip(rounds, reports, strict=True):
            for way, process in ways.items():
                try:
                    said = finish(process)
                    check_result(said, results["no limit"])
                    if way == "spill":
                        said["ram_bytes"] = ram_taken(job, said, report)
                    results[way].append(said)
                except RunFailed as error:
                    problems.append(f"{job.title}, {way}: {error}")
    return row(job, results), problems


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tool", type=Path)
    parser.add_argument("--only", default="", metavar="WORD", help=f"a part of a name: {', '.join(JOBS)}")
    args = parser.parse_args()
    jobs = [job for name, job in JOBS.items() if args.only in name]
    if not jobs:
        parser.error(f"no job has {args.only!r} in its name")
    print(HEADER, flush=True)
    all_problems = []
    for job in jobs:
        line, problems = measure(args.tool.resolve(), job)
        print(line, flush=True)
        all_problems += problems
    sys.exit("\n".join(all_problems) or 0)


if __name__ == "__main__":
    main()
