# For `promtool test rules`. Memory is in units of which the card has 1000.
rule_files:
  - ../../../deploy/alerts.yml
evaluation_interval: 1m

tests:
  - name: a full card alerts, and a busy one does not
    interval: 1m
    input_series:
      - { series: 'vramscope_gpu_memory_full_ratio{instance="node", gpu="0"}', values: 0.97x20 }
      - { series: 'vramscope_gpu_memory_full_ratio{instance="node", gpu="1"}', values: 0.005x20 }
      - { series: 'vramscope_gpu_memory_busy_time_ratio{instance="node", gpu="1"}', values: 1x20 }
    alert_rule_test:
      - eval_time: 15m
        alertname: GpuMemoryNearlyFull
        exp_alerts:
          - exp_labels: { severity: warning, instance: node, gpu: "0" }
            exp_annotations:
              summary: GPU 0 on node is 97% full
              description: "`vramscope ps` on that machine shows who holds the memory."

  - name: a leak alerts; a job's start and a slow rise do not
    interval: 1m
    input_series:
      - { series: 'vramscope_gpu_memory_used_bytes{instance="node", gpu="0"}', values: 100+5x90 }
      - { series: 'vramscope_gpu_memory_free_bytes{instance="node", gpu="0"}', values: 900-5x90 }
      - { series: 'vramscope_gpu_memory_used_bytes{instance="node", gpu="1"}', values: 0x45 400 800x45 }
      - { series: 'vramscope_gpu_memory_free_bytes{instance="node", gpu="1"}', values: 1000x45 600 200x45 }
      - { series: 'vramscope_gpu_memory_used_bytes{instance="node", gpu="2"}', values: 100+1x90 }
      - { series: 'vramscope_gpu_memory_free_bytes{instance="node", gpu="2"}', values: 900-1x90 }
    alert_rule_test:
      - &only-the-leak
        eval_time: 55m
        alertname: GpuMemoryGrowing
        exp_alerts:
          - exp_labels: { severity: warning, instance: node, gpu: "0" }
            exp_annotations:
              summary: GPU 0 on node will be full within 4 hours at this rate
              description: vramscope_job_gpu_memory_used_bytes shows which job grows; `vramscope run` shows where.
      - { <<: *only-the-leak, eval_time: 65m }
      - { <<: *only-the-leak, eval_time: 75m }

  - name: a dead driver is one alert, not one for each GPU
    interval: 1m
    input_series:
      - { series: 'vramscope_driver_up{instance="a"}', values: 1x10 }
      - { series: 'vramscope_gpu_up{instance="a", gpu="0"}', values: 0x10 }
      - { series: 'vramscope_driver_up{instance="b"}', values: 0x10 }
      - { series: 'vramscope_gpu_up{instance="b", gpu="0"}', values: 0x10 }
    promql_expr_test:
      - expr: count by (alertname, instance) (ALERTS{alertstate="firing"})
        eval_time: 8m
        exp_samples:
          - { labels: '{alertname="GpuFailed", instance="a"}', value: 1 }
          - { labels: '{alertname="GpuDriverDown", instance="b"}', value: 1 }
