"""Framework jobs that state their own memory figures. Usage: jobs.py NAME"""

import json
import os
import sys
import time

import pynvml

MiB = 1 << 20
said = {"pid": os.getpid(), "nvml_peak": 0}


def witness():
    pynvml.nvmlInit()
    for process in pynvml.nvmlDeviceGetComputeRunningProcesses(pynvml.nvmlDeviceGetHandleByIndex(0)):
        if process.pid == os.getpid():
            said["nvml_peak"] = max(said["nvml_peak"], process.usedGpuMemory)


def buffer(mib):
    import torch

    return torch.empty(mib * MiB, dtype=torch.uint8, device="cuda")


def train():
    import torch
    import torchvision

    torch.manual_seed(0)
    model = torchvision.models.resnet50().cuda()
    optimizer = torch.optim.AdamW(model.parameters(), 1e-5)
    for size in [32] * 20 + [64] * 30:
        loss = model(torch.randn(size, 3, 224, 224, device="cuda")).square().mean()
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        witness()
    said["tensor_peak"] = torch.cuda.max_memory_allocated()
    return loss.item()


def leak():
    kept = []
    for _ in range(300):
        buffer(100)
        kept.append(buffer(4))
        time.sleep(0.01)


def fragment():
    """Each block of the cache keeps one small tensor, so that none can be freed or serve a large one."""
    pins = []
    for block in [buffer(1024) for _ in range(3)][::-1]:
        block.set_()
        pins += [buffer(2), buffer(1022)]
    del pins[1::2]
    buffer(1500)


def regrow():
    """Fits a 4 GiB limit only if PyTorch gets to empty its cache."""
    buffer(2000)
    buffer(2400)


def take_default_share():
    import jax.numpy as jnp

    return float(jnp.ones(1000).sum())


def time_tensors(depth=20):
    """Returns the seconds to make and drop one tensor under 20 Python frames, in the fastest of many batches."""
    import torch

    if depth:
        return time_tensors(depth - 1)
    cores, times = sorted(os.sched_getaffinity(0)), []
    for batch in range(800):
        # On a shared host some cores are slower than others.
        os.sched_setaffinity(0, {cores[batch // 50 % len(cores)]})
        start = time.perf_counter()
        for _ in range(300):
            torch.empty(1024, device="cuda")
        times.append((time.perf_counter() - start) / 300)
    return min(times)


def time_tensors_with_recorder():
    import torch

    torch.cuda.memory._record_memory_history(context="alloc", stacks="python", max_entries=100_000)
    return time_tensors()


if __name__ == "__main__":
    value = globals()[sys.argv[1]]()
    witness()
    with open("/proc/self/status") as lines:
        status = dict(line.split(":", 1) for line in lines)
    peaks = {name: int(status[key].split()[0]) << 10 for name, key in [("vm_peak", "VmPeak"), ("rss_peak", "VmHWM")]}
    print("RESULT", json.dumps({**said, **peaks, "value": value}))
