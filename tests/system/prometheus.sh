#!/usr/bin/env bash
# Debian's Prometheus scrapes `vramscope serve` on loopback, and promtool checks the metrics and the alert rules.
set -euo pipefail

# Unpacked, not installed: installing would start a server that listens on every network.
tools=$PWD/target/prometheus
if [ ! -x "$tools/usr/bin/promtool" ]; then
    mkdir -p "$tools"
    (
        cd "$tools"
        apt-get download -qq prometheus || { apt-get -o DPkg::Lock::Timeout=600 update -qq && apt-get download -qq prometheus; }
        dpkg-deb -x prometheus_*.deb .
        # Later releases of Debian package it apart.
        [ -x usr/bin/promtool ] || { apt-get download -qq promtool && dpkg-deb -x promtool_*.deb .; }
    )
fi
PATH=$tools/usr/bin:$PATH

# shellcheck source=tests/system/live/machine.sh
. tests/system/live/machine.sh
export no_proxy=127.0.0.1

promtool check rules deploy/alerts.yml
promtool test rules tests/system/live/alerts-test.yml
if command -v systemd-analyze >/dev/null; then
    sed "s|/usr/local/bin|$work|" deploy/vramscope.service >"$work/vramscope.service"
    complaints=$(systemd-analyze verify "$work/vramscope.service" 2>&1 | grep vramscope || true)
    [ -z "$complaints" ] || fail "$complaints"
fi

"${on_machine[@]}" "$work/vramscope" serve --listen 0 2>"$work/serve.log" &
started+=($!)
eventually grep -q serving "$work/serve.log" || fail "the exporter did not start"
exporter=$(grep -o '127.0.0.1:[0-9]*' "$work/serve.log")

curl -fsS "http://$exporter/metrics" >"$work/metrics"
promtool check metrics <"$work/metrics"
grep -oh 'vramscope_[a-z_]*[a-z]' deploy/alerts.yml docs/monitoring.md | while read -r name; do
    grep -q "^${name}[ {]" "$work/metrics" || fail "$name is not exported"
done

cat >"$work/prometheus.yml" <<END
global: { scrape_interval: 1s, evaluation_interval: 1s }
rule_files: ["$PWD/deploy/alerts.yml"]
scrape_configs:
  - job_name: vramscope
    static_configs: [{ targets: ["$exporter"] }]
END
prometheus --config.file="$work/prometheus.yml" --storage.tsdb.path="$work/data" \
    --web.listen-address=127.0.0.1:0 2>"$work/prometheus.log" &
started+=($!)
eventually grep -q 'Listening on' "$work/prometheus.log" || fail "Prometheus did not start: $(cat "$work/prometheus.log")"
server=$(grep 'Listening on' "$work/prometheus.log" | grep -o '127.0.0.1:[0-9]*')

holds() { [[ $(promtool query instant "http://$server" "$1" 2>/dev/null) == *'=>'* ]]; }
expect() { eventually holds "$1" || fail "Prometheus never saw $1"; }

expect 'vramscope_gpu_memory_busy_time_ratio{gpu="0"} == 1 and vramscope_gpu_memory_full_ratio < 0.01'
expect 'vramscope_job_gpu_memory_used_bytes{gpu="0", slurm_job!=""} == 718 * 2 ^ 20'
expect 'ALERTS{alertname="GpuMemoryNearlyFull", gpu="1"} unless on () ALERTS{gpu="0"}'
echo error=15 >>"$work/gpu1"
expect 'ALERTS{alertname="GpuFailed", uuid="GPU-1"} and on () up == 1'
echo "prometheus: ok"
