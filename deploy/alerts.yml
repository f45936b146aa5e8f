# Alert rules for `vramscope serve`. None is on the busy time: a GPU that is 100% busy is doing its job.
groups:
  - name: vramscope
    rules:
      - alert: GpuMemoryNearlyFull
        expr: vramscope_gpu_memory_full_ratio > 0.95
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "GPU {{ $labels.gpu }} on {{ $labels.instance }} is {{ $value | humanizePercentage }} full"
          description: "`vramscope ps` on that machine shows who holds the memory."

      # The lowest usage must rise in three windows in a row, so neither a job's start nor a sawtooth counts.
      - alert: GpuMemoryGrowing
        expr: |
          predict_linear(vramscope_gpu_memory_free_bytes[30m], 4 * 3600) < 0
          and min_over_time(vramscope_gpu_memory_used_bytes[10m])
            > min_over_time(vramscope_gpu_memory_used_bytes[10m] offset 10m)
          and min_over_time(vramscope_gpu_memory_used_bytes[10m] offset 10m)
            > min_over_time(vramscope_gpu_memory_used_bytes[10m] offset 20m)
          and min_over_time(vramscope_gpu_memory_used_bytes[10m] offset 20m)
            > min_over_time(vramscope_gpu_memory_used_bytes[10m] offset 30m)
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "GPU {{ $labels.gpu }} on {{ $labels.instance }} will be full within 4 hours at this rate"
          description: "vramscope_job_gpu_memory_used_bytes shows which job grows; `vramscope run` shows where."

      - alert: GpuMemoryUnlisted
        expr: vramscope_gpu_memory_unlisted_bytes > 2 * 1024 ^ 3
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "GPU {{ $labels.gpu }} on {{ $labels.instance }} has {{ $value | humanize1024 }}B that no process accounts for"
          description: "`sudo vramscope ps` on that machine lists who has the device files open."

      - alert: GpuFailed
        expr: vramscope_gpu_up == 0 and ignoring (gpu, uuid) vramscope_driver_up == 1
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: "GPU {{ $labels.gpu }} on {{ $labels.instance }} does not answer"
          description: "`vramscope doctor` on that machine says why."

      - alert: GpuDriverDown
        expr: vramscope_driver_up == 0
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: "The NVIDIA driver on {{ $labels.instance }} does not answer"
          description: "`vramscope doctor` on that machine says why."
