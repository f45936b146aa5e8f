#!/usr/bin/env python3
"""Tests and benchmarks for a built vramscope, on a machine with a GPU, nvcc 13, PyTorch and JAX. Needs no cargo.

Usage: run.py PATH/TO/vramscope GROUP... [--keep FOLDER] [--only WORD]
The tests of a group run side by side, except those of `alone`, `bench` and `paging_bench`, which need the GPU to
themselves. `paging_bench` also needs transformers, CuPy and Flax, and ends with the table of paging/bench.py.
"""

import argparse
import json
import math
import os
import shutil
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace

from paging import bench

HERE = Path(__file__).resolve().parent
MiB, GiB = 1 << 20, 1 << 30
BUILDS = {"static": [], "shared": ["-cudart=shared", "--default-stream=per-thread"]}
RANDOM_SOURCES = ["random.c", "worker.c", "operation.c", "buffer.c", "model.c", "kernels_gpu.cu"]
TESTS = []
setup = SimpleNamespace(paging_rows=[])


def test(group, *cases):
    def register(function):
        TESTS.extend((group, function, case) for case in cases or [()])
        return function

    return register


def build(name):
    toolkit = Path(shutil.which("nvcc")).resolve().parents[1] / "lib64"
    libraries = ["-lcuda", "-lnvidia-ml", f"-L{toolkit}/stubs", f"-Xlinker=-rpath={toolkit}"]
    if name == "random":
        inputs = [HERE / "paging" / source for source in RANDOM_SOURCES]
    else:
        inputs = ["-std=c++17", *BUILDS[name], HERE / "scenes.cu"]
    subprocess.run(["nvcc", "-O2", "-g", "-arch=native", *inputs, "-o", setup.work / name, *libraries], check=True)


def builds_for(group):
    return {"paging": ["random"], "paging_bench": []}.get(group, BUILDS)


def command(workload):
    kind, _, name = workload.rpartition(":")
    program = [sys.executable, HERE / "jobs.py"] if kind == "py" else [setup.work / (kind or "static")]
    return [*program, *name.split()]


def run(workload, *flags, before=(), traced=True, code=0, **env):
    """Returns the workload's own account (`said`) and vramscope's (`report`, `process`, `device`, `findings`)."""
    folder = Path(tempfile.mkdtemp(dir=setup.work))
    tool = [setup.tool, "run", "--json", folder / "report", "-o", folder / "trace", *flags, "--"] if traced else []
    argv = [*before, *tool, *command(workload)]
    done = subprocess.run(argv, capture_output=True, text=True, timeout=120, env={**os.environ, **env}, check=False)
    out = SimpleNamespace(text=done.stderr)
    if traced and setup.keep:
        shutil.copy(folder / "trace", setup.keep / ("".join([workload, *flags]).replace(":", "-") + ".trace"))
    # The workload's own complaint comes first, and vramscope's report after it.
    errors = done.stderr if len(done.stderr) <= 600 else f"{done.stderr[:200]} ... {done.stderr[-400:]}"
    assert done.returncode == code, f"exit {done.returncode}: {done.stdout[-200:]} {errors}"
    out.said = next((json.loads(line[7:]) for line in done.stdout.splitlines() if line.startswith("RESULT ")), None)
    if traced:
        out.report = json.loads((folder / "report").read_text())
        assert out.report["complete"], out.report["notes"]
        out.findings = {finding["kind"]: finding for finding in out.report["findings"]}
        out.process = out.report["processes"][0]
        out.device = out.process["devices"][0]
    return out


def exact(out):
    parts = out.device["at_peak"]
    assert out.device["peak_bytes"] == out.said["nvml_peak"] == sum(parts.values()), (parts, out.said)
    assert parts["unattributed"] == 0, parts
    return ", ".join(f"{part} {size / MiB:.0f}" for part, size in parts.items() if size)


@test("ledger", *[(name,) for name in ["shapes", "vmm", "pool", "shared:pool", "graph", "contexts", "threads"]])
def allocations(scene):
    out = run(scene)
    assert out.device["at_peak"]["allocations"] == out.said["value"], (out.device["at_peak"], out.said["value"])
    assert not out.findings, out.findings
    return exact(out)


@test("ledger", ("small",), ("shared:small",))
def names_the_line(scene):
    out = run(scene)
    holder = next(holder for holder in out.device["holders"] if holder["part"] == "allocations")
    assert holder["stack"][0]["function"] == "take_buffer" and holder["frame"]["file"].endswith("scenes.cu"), holder
    return exact(out)


@test("ledger")
def device_heap():
    out = run("heap")
    assert out.device["at_peak"]["device_heap"] == 258 * MiB, out.device["at_peak"]
    return exact(out)


@test("ledger", ("stack",), ("shared:stack",))
def kernel_stacks(scene):
    out = run(scene)
    assert out.device["holders"][0]["kernel"] == "deep_stack", out.device["holders"][0]
    assert "oversized_kernel_stacks" in out.findings
    return exact(out)


@test("ledger")
def imports_count_once():
    out = run("exporter")
    importer = next(process for process in out.report["processes"][1:] if process["devices"])["devices"][0]
    assert importer["at_peak"]["allocations"] == 0, importer["at_peak"]
    assert out.report["devices"][0]["peak_bytes"] == out.device["peak_bytes"] + importer["peak_bytes"]
    return exact(out)


@test("ledger")
def training():
    plain, out = run("py:train", traced=False), run("py:train")
    assert math.isclose(plain.said["value"], out.said["value"], rel_tol=0.05)
    assert out.device["peak_tensor_bytes"] == out.said["tensor_peak"]
    assert sum(holder["bytes"] for holder in out.device["tensor_holders"]) == out.said["tensor_peak"]
    assert not out.findings, out.findings
    added = out.said["rss_peak"] - plain.said["rss_peak"]
    assert added < 32 * MiB, f"{added >> 20} MiB more resident"
    return f"{exact(out)}; {added / MiB:+.0f} MiB resident"


@test("ledger")
def leak():
    message = run("py:leak").findings["steady_growth"]["message"]
    assert "jobs.py" in message, message
    return message


@test("fit")
def the_limit_is_the_cards_size():
    assert run("total", "--limit", "3G").said["value"] == 3 * GiB
    return "3 GiB"


@test("fit")
def fragmentation():
    finding = run("py:fragment", "--limit", "4G", code=1).findings["out_of_memory"]
    assert (finding["cause"], finding["outcome"]) == ("fragmentation", "fatal"), finding["message"]
    return finding["evidence"]


@test("fit", ("hints",), ("threads",), ("contexts",), ("exporter",), ("hints", "setarch", "-R"))
def slim(scene, *layout):
    out = run(scene, "--slim", before=["prlimit", f"--as={(4 if scene == 'threads' else 1) * GiB}", *layout])
    assert not out.report["notes"], out.report["notes"]
    return f"VmPeak {out.said['vm_peak'] >> 20} MiB, saved {out.process['host']['peak_slimmed_bytes'] >> 20}"


@test("fit", ("spill_kinds",), ("spill_order",), ("shared:spill_order",), ("spill_capture",), ("spill_kinds", "--slim"))
def spill(scene, *flags):
    out = run(scene, "--limit", "2G", "--spill", *flags)
    assert out.said["nvml_peak"] <= 2 * GiB and 0 < out.device["peak_spilled_bytes"] < 4 * GiB
    return f"{out.device['peak_spilled_bytes'] >> 20} MiB spilled"


@test("fit", ("",), ("expandable_segments:True",))
def idle_cache_makes_nothing_spill(allocator):
    out = run("py:regrow", "--limit", "4G", "--spill", PYTORCH_CUDA_ALLOC_CONF=allocator)
    assert out.device["peak_spilled_bytes"] == 0 and not out.findings, out.text
    return f"peak {out.device['peak_bytes'] >> 20} MiB"


# A case is the arguments of paging/random.c: seed, steps, MiB, threads and waiting kernels.
@test("paging", ("1 300 1200 4 2",))
def random_program_is_right_without_vramscope(arguments):
    run(f"random:{arguments}", traced=False)
    return "every byte"


@test("paging", ("7 600 1200 1 2",), ("8 600 1200 4 2",))
@test("paging", *[(f"{seed} 600 1200 {1 if seed <= 3 else 4}",) for seed in range(1, 7)])
def random_program(arguments):
    out = run(f"random:{arguments}", "--limit", "1G", "--spill")
    paging = out.device["paging"]
    assert out.device["peak_bytes"] <= GiB, out.device["peak_bytes"]
    assert paging["moved_in_bytes"] > 0, f"nothing was paged in, so this proves little: {paging}"
    moved = f"{paging['moved_in_bytes'] >> 20} MiB in, {paging['moved_out_bytes'] >> 20} out"
    return f"{moved}, {paging['stop_count']} stops, {paging['missed_stop_count']} missed"


@test("paging_bench", *[(name,) for name in bench.JOBS])
def step_time(name):
    row, problems = bench.measure(setup.tool, bench.JOBS[name])
    setup.paging_rows.append(row)
    assert not problems, problems
    return row


@test("alone", ("greedy",), ("py:take_default_share",))
def takes_free_memory(workload):
    return run(workload).findings["takes_free_memory"]["evidence"][0]


@test("alone")
def need():
    done = subprocess.run([setup.tool, "need", "--json", "--", *command("greedy")], capture_output=True, check=True)
    answer = json.loads(done.stdout)
    least = run("greedy", "--limit", str(answer["need_bytes"])).said["nvml_peak"]
    assert 3 * GiB < least <= answer["need_bytes"] <= 1.02 * least, (answer, least)
    return f"takes {answer['peak_bytes'] >> 20} MiB, needs {answer['need_bytes'] >> 20}, in {len(answer['runs'])} runs"


@test("bench")
def spill_rate():
    out = run("spill_rate", "--limit", "2G", "--spill")
    return f"{out.said['value']:.0%}: " + next(line for line in out.text.splitlines() if "GB/s" in line)


@test("bench")
def spill_arrays():
    plain, out = run("arrays", traced=False), run("arrays", "--limit", "16945512448", "--spill")
    spilled = out.device["peak_spilled_bytes"] >> 20
    return f"{spilled} MiB spilled, a pass {plain.said['value']:.3f} -> {out.said['value']:.3f} s"


@test("bench", (), ("--slim",))
def address_space(*flags):
    lines = run("stages", *flags, traced=bool(flags)).text.splitlines()
    return "".join(f"\n       {line}" for line in lines if line.startswith("stage"))


def fastest_us(workload, traced):
    return min(run(workload, traced=traced).said["value"] for _ in range(3)) * 1e6


@test("bench", ("time_pool",), ("time_launch",), ("py:time_tensors", "py:time_tensors_with_recorder"))
def added_cost(workload, peer=None):
    plain = fastest_us(workload, traced=False)
    figure = f"{fastest_us(workload, traced=True) - plain:+.2f} us on {plain:.2f}"
    return figure + (f"; PyTorch's recorder {fastest_us(peer, traced=False) - plain:+.2f}" if peer else "")


def name_of(entry):
    _, function, case = entry
    return " ".join([function.__name__, *case]).strip()


def attempt(entry):
    group, function, case = entry
    try:
        verdict, figure = "ok  ", function(*case)
    except Exception as error:
        verdict, figure = "FAIL", f"{type(error).__name__}: {error}"[:900]
    print(verdict, f"{group}: {name_of(entry)}: {figure}", flush=True)
    return verdict != "FAIL"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tool", type=Path)
    parser.add_argument("groups", nargs="+", choices=sorted({entry[0] for entry in TESTS}))
    parser.add_argument("--keep", type=Path, help="save the traces in this folder")
    parser.add_argument("--only", default="", metavar="WORD", help="run only the tests with this in their name")
    args = parser.parse_args()
    chosen = [entry for entry in TESTS if entry[0] in args.groups and args.only in name_of(entry)]
    if not chosen:
        parser.error(f"no test of those groups has {args.only!r} in its name")
    passed = []
    with tempfile.TemporaryDirectory() as work:
        setup.tool, setup.keep, setup.work = args.tool.resolve(), args.keep, Path(work)
        with ThreadPoolExecutor() as pool:
            list(pool.map(build, {name for entry in chosen for name in builds_for(entry[0])}))
        for group in args.groups:
            with ThreadPoolExecutor(1 if group in ("alone", "bench", "paging_bench") else 6) as pool:
                passed += pool.map(attempt, [entry for entry in chosen if entry[0] == group])
    if setup.paging_rows:
        print("", bench.HEADER, *setup.paging_rows, "", sep="\n")
    print(f"{sum(passed)} passed, {len(passed) - sum(passed)} failed")
    sys.exit(not all(passed))


if __name__ == "__main__":
    main()
