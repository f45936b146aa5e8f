//! Each error has its cause, its arithmetic and its next step.

use vramscope_analysis::summary::Outcome;
use vramscope_model::Cause::{self, *};
use vramscope_model::size::{GIB, MIB};

use crate::{assert_says, only_finding, read, sample, sample_names, words};

const SAMPLES: &[(&str, Cause, &[&str])] = &[
    ("cublas", Unknown, &["cuBLAS failed", "unknown"]),
    ("cuda-error", Unknown, &["gives no figure", "vramscope ps"]),
    ("cupy", Unknown, &["6.0 GiB", "at least 24.0 GiB"]),
    ("cupy-limit", PoolLimit, &["limit of 8.0 GiB", "CUPY_GPU_MEMORY_LIMIT", "at least 9.0 GiB"]),
    ("jax-async", RequestExceedsDevice, &["100.0 GiB", "79.3 GiB"]),
    ("jax-pool", PoolLimit, &["JAX failed to get 480 MiB", "whatever the card", "XLA_PYTHON_CLIENT_MEM_FRACTION=0.92"]),
    ("jax-statistics", PoolLimit, &["whole pool, 17.7 GiB", "31.2 GiB", "will not be enough"]),
    ("jax-transfer", PoolLimit, &["JAX failed to get 176 MiB on GPU 1"]),
    ("kernel-machine", HostMemory, &["8812 (pt_main_thread)", "whole machine", "60.00 GiB", "will not help"]),
    ("kernel-old-cgroup", HostMemory, &["20917 (python3)", "15.88 GiB resident, of the cgroup's 16.00 GiB"]),
    ("llamacpp-compute", Unknown, &["8.7 GiB on GPU 1", "compute buffer", "-ub 128"]),
    ("llamacpp-kv", Unknown, &["160.0 GiB", "KV cache", "Lower the context length"]),
    ("llamacpp-weights", DeviceFull, &["18.0 GiB", "-ngl", "About 50%"]),
    ("llamacpp-whole", DeviceFull, &["131,072 tokens, at 128 KiB", "-c 57344"]),
    ("slurm-measured", HostMemory, &["8.40 GiB", "more RAM, with --mem"]),
    ("slurm-oom-kill", HostMemory, &["1.98 GiB resident", "--mem", "10.0 GiB of total-vm", "not the cause"]),
    ("slurm-srun", HostMemory, &["--mem", "unknown"]),
    ("slurm-virtual", AddressSpaceLimit, &["30.0 GiB", "3.5 times", "--slim"]),
    ("tensorflow", PoolLimit, &["128 x 64 x 224 x 224", "9.4 GiB, with 8.5 GiB", "at least 10.0 GiB", "will not help"]),
    ("tensorflow-cpu", HostMemory, &["18.6 GiB"]),
    ("tensorflow-warning", PoolLimit, &["only a warning"]),
    ("torch-1.0-cached", DeviceFull, &["9.5 MiB idle", "44 MiB short"]),
    ("torch-1.13-fragmented", Fragmentation, &["4.8 GiB was idle", "max_split_size_mb:128", "too old"]),
    ("torch-1.7-neighbour", OtherProcesses, &["22.4 GiB", "vramscope ps"]),
    ("torch-2.0-fraction", PoolLimit, &["only 4.8 GiB", "fraction of 0.44"]),
    ("torch-2.1-neighbours", OtherProcesses, &["on GPU 2", "61.6 GiB", "61.2 GiB by 31007, 414 MiB by 31544"]),
    ("torch-async", DeviceFull, &["14.5 GiB of the card's 16.0 GiB", "2.2 GiB short"]),
    ("torch-card-full", DeviceFull, &["22.8 GiB of the card's 23.5 GiB", "0.8%", "expandable_segments, will not help"]),
    ("torch-cpu", HostMemory, &["48.0 GiB"]),
    ("torch-fraction", PoolLimit, &["only 19.7 GiB", "set_per_process_memory_fraction", "0.542"]),
    (
        "torch-free-exceeds-request",
        Unknown,
        &["880 MiB", "14.2 GiB free", "neither full nor fragmented", "host's limits"],
    ),
    ("torch-mig-assert", Unknown, &["usually an out-of-memory error on a MIG slice"]),
    ("torch-notebook-own-pid", DeviceFull, &["3.9 GiB short", "process 4711 is most likely the program itself"]),
    ("torch-private-pools", DeviceFull, &["38.1 GiB of", "5.2 GiB more", "fewer CUDA graphs"]),
    ("torch-request-exceeds-card", RequestExceedsDevice, &["31.5 GiB", "whole card, 12.0 GiB", "Windows"]),
    ("torch-traceback", Fragmentation, &["train.py:52", "Set PYTORCH_ALLOC_CONF=expandable_segments:True"]),
    ("torch-windows-loading", DeviceFull, &["run.py:9", "a smaller batch will not help"]),
    ("vllm-kv", PoolLimit, &["128 KiB a token", "3.5 GiB", "--max-model-len 28672"]),
    ("vllm-mamba", PoolLimit, &["1,024 sequences", "--max-num-seqs 348"]),
    ("vllm-no-cache", PoolLimit, &["21.4 GiB", "1.8 GiB over", "--tensor-parallel-size"]),
    ("vllm-startup", OtherProcesses, &["on GPU 1", "8.9 GiB", "--gpu-memory-utilization 0.62"]),
    ("vllm-tokens", PoolLimit, &["--max-model-len 18320"]),
    ("vllm-warm-up", DeviceFull, &["594 MiB", "--max-num-seqs 64"]),
    ("windows-paging-file", HostMemory, &["commit limit", "Enlarge the paging file"]),
    ("windows-paging-file-chinese", HostMemory, &["commit limit"]),
    ("yarn-physical", HostMemory, &["6.20 GiB", "6349 MB"]),
    ("yarn-spark", HostMemory, &["Raise spark.executor.memoryOverhead", "5735 MB"]),
    ("yarn-vmem", AddressSpaceLimit, &["ratio of 7.5 (30.0 GiB / 4.0 GiB) just to get past", "--slim"]),
];

/// Other wordings, and messages that were cut short.
#[rustfmt::skip]
const LINES: &[(&str, Cause, &str)] = &[
    ("CUDA out of memory", Unknown, "lacks the figures"),
    ("torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 20.00 MiB. GPU ", Unknown, "20 MiB"),
    ("CUDA out of memory. Tried to allocate 2.00 GiB. GPU 0 has a total capacity of 8.00 GiB of which 1.00 GiB is free.", Unknown, "stops before"),
    ("CUDA out of memory. Tried to allocate 9.00 GiB. GPU \u{1} has a total capacity of 8.00 GiB of which", RequestExceedsDevice, "8.0 GiB"),
    ("CUDA out of memory. Tried to allocate more than 1EB memory.", RequestExceedsDevice, "any card"),
    ("HIP out of memory. Tried to allocate 9.00 GiB (GPU 0; 7.98 GiB total capacity; 0 bytes already", RequestExceedsDevice, "9.0 GiB"),
    ("CUDA out of memory. Allocation was preemptively rejected because it would exceed per_process_memory_fraction limit. Requested size: 1.00 GiB", PoolLimit, "1.0 GiB"),
    ("torch.OutOfMemoryError: Allocation on device ", Unknown, "PyTorch"),
    ("RuntimeError: cuda runtime error (2) : out of memory at /pytorch/aten/src/THC/THCStorage.cu:58", Unknown, "CUDA refused"),
    ("CUDA out of memory. Tried to allocate 1.00 GiB. GPU 0 has a total capacity of 8.00 GiB of which 0 bytes is free. Process 31 has 17179869184.00 GiB memory in use. Including non-PyTorch memory, this process has 17179869184.00 GiB memory in use. Of the allocated memory 7.10 GiB is allocated by PyTorch, and 9.00 MiB is reserved by PyTorch but unallocated.", DeviceFull, "Make the batch"),
    ("RuntimeError: Triton Error [CUDA]: out of memory", Unknown, "CUDA refused"),
    ("CUDA error: out of memory\n  current device: 1, in function alloc at ggml-cuda.cu:422", Unknown, "-ub 128"),
    ("oom-kill:constraint=CONSTRAINT_MEMCG,nodemask=(null),task=python,pid=12,uid=0", HostMemory, "its cgroup"),
    ("RuntimeError: CUDA driver error: out of memory", Unknown, "CUDA refused"),
    ("NCCL WARN Cuda failure 2 'out of memory'", Unknown, "CUDA refused"),
    ("Unexpected error from cudaGetDeviceCount(). Did you run some cuda functions before calling NumCudaDevices() that might have already set an error? Error 2: out of memory", Unknown, "ulimit -v"),
    ("RuntimeError: cuDNN error: CUDNN_STATUS_ALLOC_FAILED", Unknown, "cuDNN failed to get"),
    ("cuDNN error: CUDNN_STATUS_INTERNAL_ERROR_HOST_ALLOCATION_FAILED", HostMemory, "cuDNN"),
    ("CUDA error: CUBLAS_STATUS_NOT_INITIALIZED when calling `cublasCreate(handle)`", Unknown, "need not be memory"),
    ("NVML_SUCCESS == DriverAPI::get()->nvmlInit_v2_() INTERNAL ASSERT FAILED at \"../c10/cuda/CUDACachingAllocator.cpp\":813", Unknown, "NVML"),
    ("DefaultCPUAllocator: not enough memory: you tried to allocate 1073741824 bytes.", HostMemory, "1.0 GiB"),
    ("numpy.core._exceptions._ArrayMemoryError: Unable to allocate 7.28 TiB for an array with shape (1000000, 1000000)", HostMemory, "Check how"),
    ("XlaRuntimeError: RESOURCE_EXHAUSTED: Out of memory allocating 40000000000 bytes.", HostMemory, "37.3 GiB"),
    ("XlaRuntimeError: RESOURCE_EXHAUSTED: Out of memory while trying to allocate 4398046511104 bytes.", RequestExceedsDevice, "4.0 TiB"),
    ("Allocator (GPU_0_bfc) ran out of memory trying to allocate 1.00GiB.\nLimit: 8.00GiB\nInUse: 5.00GiB\nMaxInUse: 7.00GiB", Fragmentation, "3.0 GiB was idle"),
    ("Allocator (gpu_host_bfc) ran out of memory trying to allocate 1.00GiB (rounded to 1073741824)", HostMemory, "pinned"),
    ("Allocator (mklcpu) ran out of memory trying to allocate 1.00GiB (rounded to 1073741824)", HostMemory, "1.0 GiB"),
    ("failed to allocate 3.56G (3822520832 bytes) from device: CUDA_ERROR_OUT_OF_MEMORY: out of memory", Unknown, "stops nothing"),
    ("failed to allocate 8.00GiB (8589934592 bytes) from device: CUDA_ERROR_OUT_OF_MEMORY\nOut of memory while trying to allocate 512 bytes.", Unknown, "higher limit on the pool will not help"),
    ("ResourceExhaustedError (see above for traceback): OOM when allocating tensor with shape[100,4096,32]", PoolLimit, "100 x 4,096 x 32"),
    ("OOM when allocating tensor of shape [3,3,512,512] and type half", PoolLimit, "4.5 MiB"),
    ("ResourceExhaustedError: failed to allocate memory [Op:AddV2]", PoolLimit, "TensorFlow"),
    ("Underlying backend ran out of memory trying to instantiate command buffer with 8", DeviceFull, "Lower XLA"),
    ("cupy.cuda.memory.OutOfMemoryError: out of memory to allocate 1073741824 bytes (total 5368709120 bytes)", Unknown, "held 4.0 GiB"),
    ("Out of memory allocating 1,024 bytes (allocated so far: 0 bytes, limit set to: 18,446,744,073,709,551,615 bytes).", Unknown, "driver refused"),
    ("To serve at least one request with the models's max seq len (40960), (5.62 GiB KV cache is needed, which is larger than the available KV cache memory (2.81 GiB). Try", PoolLimit, "--max-model-len 20224"),
    ("Free memory on device (78.61/79.19 GiB) on startup is less than desired GPU memory utilization (1.0, 79.19 GiB).", PoolLimit, "Set --gpu-memory-utilization 0.99"),
    ("Cannot auto-fit max_model_len: not enough GPU memory available to serve even a single token.", PoolLimit, "left nothing"),
    ("Failed to load model - not enough GPU memory. Try lowering --gpu-memory-utilization", Unknown, "will not help"),
    ("AssertionError: Error in memory profiling. Initial free memory 20.1 GiB, current free memory 21.0 GiB.", OtherProcesses, "Start it again"),
    ("allocating 1536,50 MiB on device 0: cudaMalloc failed: out of memory", Unknown, "1.5 GiB"),
    ("ggml_backend_cpu_buffer_type_alloc_buffer: failed to allocate buffer of size 42949672960\nllama_kv_cache_init: failed to allocate buffer for kv cache", HostMemory, "40.0 GiB"),
    ("slurmstepd: error: Detected 2 oom-kill event(s) in step 3756240.batch cgroup.", HostMemory, "--mem"),
    ("slurmstepd: error: Step 11.0 exceeded memory limit (52917772 > 20971520), being killed", HostMemory, "held 50.47 GiB"),
    ("Job 12 exceeded memory limit (4200>4096), cancelling it", HostMemory, "limit of 4.00 GiB"),
    ("slurmstepd: Exceeded step memory limit at some point.", HostMemory, "If the job finished, nothing"),
    ("4711.batch   batch   OUT_OF_ME+    0:125", HostMemory, "--mem"),
    ("    Last State: Terminated\n      Reason:       OOMKilled", HostMemory, "resources.limits.memory"),
    ("is running beyond virtual memory limits. Current usage: 1.2gb of 1.0gb physical memory used; 2.2gb of 2.1gb virtual memory used.", AddressSpaceLimit, "ratio of 2.2 "),
    ("OSError: [WinError 1455] Plik stronicowania jest za mały", HostMemory, "paging file"),
    ("RuntimeError: Couldn't open shared file mapping: <torch_1_2>, error code: <1455>", HostMemory, "paging file"),
    ("ImportError: DLL load failed: Die Auslagerungsdatei ist zu klein, um diesen Vorgang durchzuführen.", HostMemory, "paging file"),
];

const HEALTHY: [&str; 11] = [
    "Tip: lower the batch size if you see CUDA out of memory.",
    "Free memory on device (78.6/79.2 GiB) on startup. Desired GPU memory utilization is (0.9, 71.3 GiB).",
    "Memory usage of ProcessTree 12: 1.1 GB of 4 GB physical memory used; 3.0 GB of 8.4 GB virtual memory used",
    "srun: error: node7: task 0: Exited with exit code 1",
    "supervisor: Killed process 4711 (worker) after its timeout",
    "ERROR 1455 (HY000): bad option; os error 14550",
    "NVML_SUCCESS == DriverAPI::get()->nvmlInit_v2_() INTERNAL ASSERT FAILED at \"PeerToPeerAccess.cpp\":78",
    "watchdog: if it runs out of memory, killing it is safe",
    "cc1: out of memory allocating 65536 bytes",
    "llama_context: n_ctx = 4096\nload_tensors: CUDA0 model buffer size = 4095.05 MiB",
    "Available KV cache memory: 3.50 GiB; max seq len (4096)",
];

#[test]
fn every_sample_has_its_answer() {
    assert_eq!(Vec::from_iter(SAMPLES.iter().map(|(name, ..)| *name)), sample_names());
    for (name, cause, parts) in SAMPLES {
        let finding = only_finding(&sample(name));
        assert_eq!(finding.cause, Some(*cause), "{name}");
        assert_says(&finding, parts);
    }
}

#[test]
fn other_wordings_are_read() {
    for (line, cause, part) in LINES {
        let finding = only_finding(line);
        assert_eq!(finding.cause, Some(*cause), "{line}");
        assert_says(&finding, &[part]);
    }
}

#[test]
fn a_healthy_log_has_no_finding() {
    for line in HEALTHY {
        let findings = read(line).findings;
        assert!(findings.is_empty(), "{line}: {findings:#?}");
    }
}

#[test]
fn a_job_that_was_killed_short_of_its_peak_is_told_how_to_measure_it() {
    let is_kill = |name: &&String| ["kernel-", "slurm-", "yarn-"].iter().any(|killer| name.starts_with(killer));
    let names = sample_names();
    let kills: Vec<&String> = names.iter().filter(is_kill).collect();
    assert_eq!(kills.len(), 9);
    for name in kills {
        let finding = only_finding(&sample(name));
        let figure = if finding.cause == Some(HostMemory) { "the summary" } else { "request.job_virtual_bytes" };
        assert_says(&finding, &["once under `vramscope run", figure]);
        assert!(!words(&finding).contains("--mem="), "{name}");
    }
}

#[test]
fn figures_are_also_given_as_numbers() {
    let torch = only_finding(&sample("torch-2.1-neighbours"));
    assert_eq!(torch.device, Some(2));
    assert_eq!(torch.pid, None);
    assert_eq!(torch.outcome(), Some(Outcome::Unknown));
    assert_eq!(torch.out_of_memory.unwrap().requested_bytes, Some(250 * MIB));

    let kill = only_finding(&sample("slurm-oom-kill"));
    assert_eq!(kill.pid, Some(4711));
    assert_eq!(kill.outcome(), Some(Outcome::Fatal));

    let yarn = only_finding(&sample("yarn-vmem"));
    assert_eq!(yarn.out_of_memory.unwrap().least_address_limit_bytes, Some(30 * GIB));
}

fn on_a_full_card(processes: &str, allocated: &str, idle: &str) -> String {
    format!(
        "CUDA out of memory. Tried to allocate 1.00 GiB. GPU 0 has a total capacity of 40.00 GiB of which 100.00 MiB is \
         free. {processes} Of the allocated memory {allocated} GiB is allocated by PyTorch, and {idle} GiB is reserved \
         by PyTorch but unallocated."
    )
}

#[test]
fn in_a_container_the_program_is_told_from_its_neighbours() {
    let both = "Process 11 has 30.00 GiB memory in use. Process 12 has 9.88 GiB memory in use.";
    let finding = only_finding(&on_a_full_card(both, "9.20", "0.10"));
    assert_eq!(finding.cause, Some(OtherProcesses));
    assert_says(&finding, &["process 12 is most likely the program itself", "30.0 GiB by 11"]);

    let only_neighbour = only_finding(&on_a_full_card("Process 11 has 30.00 GiB memory in use.", "9.20", "0.10"));
    assert_eq!(only_neighbour.cause, Some(OtherProcesses));
    assert!(!words(&only_neighbour).contains("itself"));

    let with_tensorflow = only_finding(&on_a_full_card("Process 11 has 39.88 GiB memory in use.", "2.00", "0.10"));
    assert_eq!(with_tensorflow.cause, Some(DeviceFull));
    assert_says(&with_tensorflow, &["TF_FORCE_GPU_ALLOW_GROWTH"]);
}

#[test]
fn a_small_neighbour_does_not_excuse_a_job_that_filled_the_card() {
    let processes = "Process 11 has 1.00 GiB memory in use. Including non-PyTorch memory, this process has 38.88 GiB \
                     memory in use.";
    assert_eq!(only_finding(&on_a_full_card(processes, "38.00", "0.20")).cause, Some(DeviceFull));
}

#[test]
fn expandable_segments_are_advised_only_where_they_would_work() {
    let fragmented = on_a_full_card("", "33.00", "6.00");
    assert_says(&only_finding(&fragmented), &["Set PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True"]);
    let on_windows = format!("UserWarning: expandable_segments not supported on this platform\n{fragmented}");
    assert_says(&only_finding(&on_windows), &["do not work on this platform"]);
    assert_says(&only_finding(&format!("{fragmented} expandable_segments is enabled.")), &["on already"]);
    let reserve = format!("{fragmented} This allocation exceeds the expandable-segment reserve of 512.00 MiB for");
    assert_says(&only_finding(&reserve), &["512 MiB", "expandable_segments_reserve"]);
}
