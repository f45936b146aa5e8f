use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::{Command, Stdio};

use vramscope_fake_driver::{GIB, Gpu, Machine};

use crate::machine::*;
use crate::{assert_says, text};

struct Server {
    address: String,
    _process: Running,
}

impl Server {
    fn start(machine: &Machine, options: &[&str]) -> Self {
        let mut child =
            vramscope(machine, "serve").args(["--listen", "0"]).args(options).stderr(Stdio::piped()).spawn().unwrap();
        let mut line = String::new();
        BufReader::new(child.stderr.take().unwrap()).read_line(&mut line).unwrap();
        let process = Running(child);
        let address = line.split('/').nth(2).unwrap_or_else(|| panic!("{line}")).to_owned();
        assert!(address.starts_with("127.0.0.1:"));
        Self { address, _process: process }
    }

    fn send(&self, request: &str) -> TcpStream {
        let mut stream = TcpStream::connect(&self.address).unwrap();
        stream.write_all(request.as_bytes()).unwrap();
        stream
    }

    fn ask(&self, request: &str) -> String {
        let mut answer = String::new();
        self.send(request).read_to_string(&mut answer).unwrap();
        answer
    }

    fn scrape(&self) -> String {
        self.ask("GET /metrics HTTP/1.1\r\nHost: localhost\r\n\r\n")
    }
}

/// The values of a metric's series that have `label`, smallest first.
fn values(metrics: &str, name: &str, label: &str) -> Vec<f64> {
    let is_wanted =
        |line: &&str| line.split(['{', ' ']).next() == Some(&format!("vramscope_{name}")) && line.contains(label);
    let mut values: Vec<f64> =
        metrics.lines().filter(is_wanted).map(|line| line.rsplit(' ').next().unwrap().parse().unwrap()).collect();
    values.sort_by(f64::total_cmp);
    values
}

#[test]
fn exports_full_and_busy_apart_and_no_arguments() {
    let job = Running::idle(Command::new("sh").args(["-c", "read x; echo; read x", "--token=hunter2"]));
    let gpu = Gpu { memory_busy_percent: 100, processes: vec![(job.pid(), GIB)], ..Gpu::with_usable(8 * GIB) };
    let machine = Machine::new([gpu]);
    let metrics = Server::start(&machine, &[]).scrape();
    assert_eq!(values(&metrics, "gpu_memory_full_ratio", "gpu=\"0\""), [0.125]);
    assert_eq!(values(&metrics, "gpu_memory_busy_time_ratio", "gpu=\"0\""), [1.0]);
    assert_eq!(values(&metrics, "job_gpu_memory_used_bytes", "user="), [GIB as f64]);
    assert!(!metrics.contains("hunter2") && !metrics.contains("utilization") && !metrics.contains("pid="), "{metrics}");
}

#[test]
fn the_number_of_job_series_is_bounded() {
    let jobs: Vec<Running> =
        (0..4).map(|id| Running::idle(Command::new("cat").env("SLURM_JOB_ID", id.to_string()))).collect();
    let listed: Vec<(u32, u64)> = jobs.iter().map(|job| (job.pid(), GIB)).chain([(NO_SUCH_PID, 5 * GIB)]).collect();
    let machine = Machine::new([holding(&listed)]);
    let metrics = Server::start(&machine, &["--max-jobs", "1"]).scrape();
    assert_eq!(values(&metrics, "job_gpu_memory_used_bytes", ""), [4.0, 5.0].map(|gib| gib * GIB as f64));
    assert_eq!(values(&metrics, "job_processes", "(other jobs)"), [4.0]);
}

#[test]
fn a_failing_gpu_shows_as_a_metric_and_has_no_figures() {
    let machine = Machine::new([Gpu::h100(), Gpu::h100()]);
    let server = Server::start(&machine, &[]);
    let uuid = &machine.gpus()[1].uuid;
    assert_eq!(values(&server.scrape(), "gpu_up", ""), [1.0, 1.0]);
    machine.set_gpu(1, "error", NVML_GPU_IS_LOST);
    let metrics = server.scrape();
    assert_eq!(
        (values(&metrics, "gpu_up", uuid), values(&metrics, "gpu_memory_used_bytes", "")),
        (vec![0.0], vec![0.0])
    );
    machine.set_gpu(1, "error", 0);
    assert_eq!(values(&server.scrape(), "gpu_up", uuid), [1.0]);
}

#[test]
fn a_driver_that_hangs_shows_as_a_metric() {
    let machine = Machine::default();
    let server = Server::start(&machine, &[]);
    server.scrape();
    machine.set_gpu(0, "hang", 1);
    let metrics = server.scrape();
    assert_eq!((values(&metrics, "driver_up", ""), values(&metrics, "gpu_up", "")), (vec![0.0], vec![0.0]));
    assert!(values(&metrics, "gpu_memory_used_bytes", "").is_empty());
}

#[test]
fn serves_the_host_until_the_driver_loads() {
    let machine = Machine::default();
    let server = Server::start(machine.set("nvml_init_error", 9), &[]);
    let metrics = server.scrape();
    assert_eq!(values(&metrics, "driver_up", ""), [0.0]);
    assert!(values(&metrics, "host_memory_total_bytes", "")[0] > 0.0);
    machine.set("nvml_init_error", 0);
    assert_eq!(values(&server.scrape(), "gpu_up", ""), [1.0]);
}

#[test]
fn clients_that_never_finish_keep_nobody_out() {
    let machine = Machine::default();
    let server = Server::start(&machine, &[]);
    let mut slow: Vec<TcpStream> = (0..200).map(|_| server.send("GET /metr")).collect();
    assert_eq!(values(&server.scrape(), "gpu_up", ""), [1.0]);
    assert_eq!(slow[0].read(&mut [0]).unwrap_or(0), 0, "the oldest was dropped to make room");
}

#[test]
fn answers_other_requests_properly() {
    let machine = Machine::default();
    let server = Server::start(&machine, &[]);
    let long = format!("GET /metrics HTTP/1.1\r\nCookie: {}\r\n\r\n", "a".repeat(20_000));
    for (request, status) in [
        ("GET /metrics?x=1 HTTP/1.0\n\n", "200"),
        ("GET /other HTTP/1.1\r\n\r\n", "404"),
        ("POST /metrics HTTP/1.1\r\nContent-Length: 2\r\n\r\nhi", "405"),
        ("hello\r\n\r\n", "400"),
        (&long, "431"),
    ] {
        assert_eq!(server.ask(request).split(' ').nth(1), Some(status));
    }
    assert!(server.ask("HEAD /metrics HTTP/1.1\r\n\r\n").ends_with("\r\n\r\n"));
    assert_says(&text(vramscope(&machine, "serve").args(["--listen", &server.address]), 2), &["cannot listen on"]);
}
