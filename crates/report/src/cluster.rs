//! Many traces as text: a table for each job, and under it what stands out.

use vramscope_analysis::cluster::{Cluster, FirstFailure, Job, Rank, RankDevice, RankRange, Spread};
use vramscope_analysis::size::{Size, grouped};

use crate::summary::{duration, request_text};
use crate::table::Align::{Left, Right};
use crate::table::{Table, shortened};
use crate::terminal::paragraph;

const RANGES_SHOWN: usize = 20;
const SHARED_GPUS_SHOWN: usize = 3;

pub fn text(cluster: &Cluster) -> String {
    let mut sections: Vec<String> = cluster.jobs.iter().map(job).collect();
    if !cluster.unranked.is_empty() {
        let heading = format!("{} with no rank\n\n", counted(cluster.unranked.len(), "trace"));
        sections.push(heading + &table("TRACE", &cluster.unranked, |rank| file_name(&rank.trace).into(), |_| ""));
    }
    if !cluster.unreadable.is_empty() {
        let lines =
            cluster.unreadable.iter().map(|file| paragraph("Unreadable: ", &format!("{}: {}", file.trace, file.error)));
        sections.push(lines.collect());
    }
    sections.join("\n")
}

fn file_name(path: &str) -> &str {
    path.rsplit(std::path::is_separator).next().unwrap_or(path)
}

fn counted(count: usize, noun: &str) -> String {
    format!("{} {noun}{}", grouped(count as u64), if count == 1 { "" } else { "s" })
}

fn number(rank: Option<u32>) -> String {
    rank.map(|rank| rank.to_string()).unwrap_or_default()
}

/// `rank 3`, or `ranks 0-2, 7`.
fn ranks(ranges: &[RankRange]) -> String {
    let range = |&RankRange { first, last }| if first == last { first.to_string() } else { format!("{first}-{last}") };
    let noun = if matches!(ranges, [only] if only.first == only.last) { "rank" } else { "ranks" };
    let more = if ranges.len() > RANGES_SHOWN { " and more" } else { "" };
    format!("{noun} {}{more}", Vec::from_iter(ranges.iter().take(RANGES_SHOWN).map(range)).join(", "))
}

/// The start of a UUID. A number would not do: a scheduler can show each rank its own GPU as number 0.
fn short_uuid(uuid: &str) -> String {
    uuid.chars().take("GPU-12345678".len()).collect()
}

fn ending(exit_code: Option<i32>, signal: Option<i32>) -> String {
    match (exit_code, signal) {
        (Some(code), _) => format!("exit {code}"),
        (_, Some(signal)) => format!("signal {signal}"),
        _ => "unfinished".into(),
    }
}

fn job(job: &Job) -> String {
    let id = job.job_id.as_ref().map_or("Job with no ID".into(), |id| format!("Job {id}"));
    let command = job.ranks.first().map(|rank| shortened(&rank.command.join(" "), 50)).unwrap_or_default();
    let size = match job.rank_count.map(|count| count as usize) {
        Some(count) if count > job.ranks.len() => {
            format!("{} of {}", grouped(job.ranks.len() as u64), counted(count, "rank"))
        }
        _ => counted(job.ranks.len(), "rank"),
    };
    let hosts = counted(job.host_count, "host");
    let heading = paragraph("", &format!("{id}: {command}, {size} on {hosts}, {}", duration(job.duration_ms)));
    let is_outlier = |rank: &Rank| {
        let mut outliers =
            [&job.device_peaks, &job.resident_peaks].into_iter().flatten().flat_map(|spread| &spread.outlier);
        outliers.any(|outlier| outlier.rank == rank.placement.rank)
    };
    let mark = |rank: &Rank| match &job.first_failure {
        Some(first) if first.rank == rank.placement.rank => "<- failed first",
        _ if is_outlier(rank) => "<- outlier",
        _ => "",
    };
    format!("{heading}\n{}\n{}", table("RANK", &job.ranks, |rank| number(rank.placement.rank), mark), conclusions(job))
}

/// One row for each rank and GPU.
fn table(key: &str, ranks: &[Rank], name: impl Fn(&Rank) -> String, mark: impl Fn(&Rank) -> &'static str) -> String {
    let size = |bytes: Option<u64>| bytes.map_or("unknown".into(), |bytes| Size(bytes).to_string());
    let figures = ["PEAK", "OF", "RAM", "VIRTUAL"].map(|heading| (heading, Right));
    let mut table = Table::new(
        [&[(key, Left), ("HOST", Left), ("GPU", Left)], &figures[..], &[("ENDED", Left), ("", Left)]].concat(),
    );
    for rank in ranks {
        let gpu_cells = |device: &RankDevice| {
            let bound = if device.exact && rank.complete { "" } else { ">= " };
            [short_uuid(&device.uuid), format!("{bound}{}", Size(device.peak_bytes)), size(device.total_bytes)]
        };
        let mut gpus = rank.devices.iter().map(gpu_cells);
        let no_gpu = [if rank.complete { "not used" } else { "unknown" }, "", ""].map(String::from);
        let [gpu, peak, total] = gpus.next().unwrap_or(no_gpu);
        let (ram, addresses) = (size(rank.peak_resident_bytes), size(rank.peak_virtual_bytes));
        let ended = ending(rank.exit_code, rank.signal);
        table.row([
            name(rank),
            shortened(&rank.host_name, 24),
            gpu,
            peak,
            total,
            ram,
            addresses,
            ended,
            mark(rank).into(),
        ]);
        for [gpu, peak, total] in gpus {
            table.row([name(rank), String::new(), gpu, peak, total]);
        }
    }
    table.text(usize::MAX)
}

fn line(topic: &str, text: &str) -> String {
    paragraph(&format!("{topic:<14}"), text)
}

fn conclusions(job: &Job) -> String {
    let mut out = job.first_failure.as_ref().map(first_failure).unwrap_or_default();
    let lists = [
        ("Failed", &job.failed_ranks, ""),
        ("Missing", &job.missing_ranks, ": no readable trace"),
        ("Unfinished", &job.unfinished_ranks, ": still running, or killed along with vramscope"),
        ("Incomplete", &job.incomplete_ranks, ": a report on the one trace says what it lacks"),
    ];
    for (topic, list, meaning) in lists.into_iter().filter(|(_, list, _)| !list.is_empty()) {
        out += &line(topic, &format!("{}{meaning}", ranks(list)));
    }
    for (topic, peaks) in [("GPU peak", &job.device_peaks), ("RAM peak", &job.resident_peaks)] {
        out.extend(peaks.as_ref().map(|peaks| spread(topic, peaks)));
    }
    for device in job.shared_devices.iter().take(SHARED_GPUS_SHOWN) {
        let (gpu, sum) = (short_uuid(&device.uuid), Size(device.sum_of_peaks_bytes));
        let text = format!("{gpu} on {} by {}, whose peaks add up to {sum}", device.host_name, ranks(&device.ranks));
        out += &line("Shared GPU", &text);
    }
    if let more @ 1.. = job.shared_devices.len().saturating_sub(SHARED_GPUS_SHOWN) {
        out += &line("", &format!("and {more} more"));
    }
    let first_failed = job.first_failure.as_ref().and_then(|first| first.rank);
    let told =
        |list: &[RankRange]| matches!(list, [only] if only.first == only.last && first_failed == Some(only.first));
    for shared in job.findings.iter().filter(|shared| !(shared.finding.is_fatal && told(&shared.ranks))) {
        let finding = &shared.finding;
        out += &line("Finding", &format!("{}, {}: {}", finding.kind.label(), ranks(&shared.ranks), finding.message));
        out += &line("", &format!("Next: {}", finding.next_step));
    }
    if let Some(request) = &job.request {
        let node = if job.host_count < job.ranks.len() { "; --mem is for all the ranks on a node" } else { "" };
        out += &line("Request", &format!("{}{node}", request_text(request)));
    }
    if job.rank_count.is_none() {
        out += &line("Note", "The launcher gave no number of ranks, so higher ones may be missing.");
    }
    if job.ambiguous {
        let advice = "Another job here looks the same and ran at the same time, so ranks may be in the wrong table. \
                      Give each job's traces a folder of their own.";
        out += &line("Note", advice);
    }
    out
}

fn first_failure(first: &FirstFailure) -> String {
    let lead = first.lead_ms.map(|ms| match ms {
        0..1000 => format!(", {ms} ms before the next"),
        _ => format!(", {} before the next", duration(ms)),
    });
    let text = format!(
        "{}rank {} on {} ({}), {} into the job{}",
        if first.certain { "" } else { "probably " },
        number(first.rank),
        first.host_name,
        ending(first.exit_code, first.signal),
        duration(first.at_ms),
        lead.unwrap_or_default(),
    );
    let mut out = line("Failed first", &text);
    if let Some(finding) = &first.out_of_memory {
        out += &line("", &format!("{}: {}", finding.kind.label(), finding.message));
        out += &line("", &format!("Next: {}", finding.next_step));
    }
    out + &line("", &format!("Details are in {}", first.trace))
}

fn spread(topic: &str, spread: &Spread) -> String {
    let [lowest, median, highest] =
        [spread.lowest_bytes, spread.median_bytes, spread.highest_bytes].map(|bytes| Size(bytes).to_string());
    let range = if lowest == highest {
        format!("{median} in every trace")
    } else {
        format!("median {median}, from {lowest} to {highest}")
    };
    let mut out = line(topic, &range);
    if let Some(outlier) = &spread.outlier {
        let side = if outlier.peak_bytes > spread.median_bytes { "above" } else { "below" };
        let part = outlier.part.map(|part| format!(", mostly in {}", part.label())).unwrap_or_default();
        let (rank, distance) = (number(outlier.rank), Size(outlier.distance_bytes));
        out += &line("  outlier", &format!("rank {rank} on {}, {distance} {side} the median{part}", outlier.host_name));
    }
    out
}
