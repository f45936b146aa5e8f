#!/usr/bin/env python3
"""What `run` and --spill cost a job that fits: a step of ResNet-50, and the processor's part of it.

Usage: turns.py PATH/TO/vramscope
A shared machine's speed drifts by more than that cost. So all the jobs stay alive, and take turns at two steps each.
It needs PyTorch, torchvision, and 110 GiB on a GPU.
"""

import contextlib
import json
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

JOBS_A_WAY = 4
TURNS = 20
# Once a job has half filled the GPU, the pager follows 10,000 of its launches. Here they end in the thirteenth step.
PHASES = {"Steps 2 to 7": slice(0, 6), "Steps 22 to 41": slice(20, None)}


def work():
    """Takes a turn for each line that it reads, and prints its steps' times."""
    import torch
    import torchvision

    model, batch = torchvision.models.resnet50().cuda(), torch.randn(64, 3, 224, 224, device="cuda")
    optimizer = torch.optim.SGD(model.parameters(), 1e-4, momentum=0.9)

    def step():
        start = time.perf_counter()
        optimizer.zero_grad()
        loss = model(batch).square().mean()
        loss.backward()
        optimizer.step()
        queued = time.perf_counter()
        loss.item()
        return {"whole": time.perf_counter() - start, "processor": queued - start}

    step()
    print("Ready", flush=True)
    for _ in sys.stdin:
        print(json.dumps([step(), step()]), flush=True)


def take_turns(ways):
    """`ways` has what goes before each way's command. Returns the steps of each of its jobs."""
    with contextlib.ExitStack() as stack:
        jobs = []
        for _ in range(JOBS_A_WAY):
            for way, before in ways.items():
                folder = stack.enter_context(tempfile.TemporaryDirectory())
                pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
                job = subprocess.Popen([*before, sys.executable, __file__, "--work"], text=True, cwd=folder, **pipes)
                jobs.append((way, stack.enter_context(job), []))
        for way, job, _ in jobs:
            if job.stdout.readline() != "Ready\n":
                sys.exit(f"the job did not start: {way}")
        for _ in range(TURNS):
            for _, job, steps in jobs:
                print(file=job.stdin, flush=True)
                steps += json.loads(job.stdout.readline())
    return {way: [steps for its_way, _, steps in jobs if its_way == way] for way in ways}


def print_medians(results):
    for phase, part in PHASES.items():
        for way, jobs in results.items():
            steps = [step for steps in jobs for step in steps[part]]
            whole, processor = (1000 * statistics.median(step[key] for step in steps) for key in ("whole", "processor"))
            print(f"{phase}, {way}: {whole:.1f} ms, of which the processor needs {processor:.1f}")


def ways_of(tool):
    run = [tool, "run", "-o", "job.trace"]
    return {
        "alone": [],
        "run": [*run, "--"],
        "run --spill, 40% full": [*run, "--limit", "16GiB", "--spill", "--"],
        "run --spill, 80% full": [*run, "--limit", "8GiB", "--spill", "--"],
    }


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    elif sys.argv[1] == "--work":
        work()
    else:
        print_medians(take_turns(ways_of(Path(sys.argv[1]).resolve())))
