//! A card for each GPU and for the host: a place for its chart, and its ledger beside that.

use maud::{Markup, html};
use vramscope_analysis::size::grouped;
use vramscope_analysis::summary::{Device, Part, Process, ProcessDevice, Summary};
use vramscope_analysis::timeline::{Band, split_allocations};

use super::{colour, size};
use crate::summary::{address_parts, capacity};
use crate::table::shortened;
use crate::terminal::printable;

const CACHE_LABELS: [&str; 3] = ["live tensors", "idle in PyTorch's cache", "other allocations"];

pub(super) fn resident_remark(summary: &Summary) -> String {
    match summary.processes.len() {
        count @ 2.. => format!("{} processes together, sampled", grouped(count as u64)),
        _ if summary.host.exact => "resident".into(),
        _ => "resident, at least".into(),
    }
}

pub(super) fn gpu(summary: &Summary, device: &Device) -> Markup {
    let users = summary.users_of(device.index);
    html! {
        article.card {
            .heading {
                h3 title=(printable(&device.uuid)) {
                    "GPU " (device.number) " " span.quiet { (printable(device.name.as_ref().unwrap_or(&device.uuid))) }
                }
                span {
                    "peak " @if !device.exact { "at least " } strong { (size(device.peak_bytes)) }
                    @if let Some((_, words)) = capacity(summary, device) { " " span.quiet { (words) } }
                }
            }
            .beside {
                .chart.scripted data-chart=(device.index) {}
                .ledgers {
                    @if let [(_, usage)] = users[..] {
                        (ledger(device, usage))
                    } @else {
                        p.quiet { "Each process at its own peak" }
                        @for (at, (process, usage)) in users.iter().enumerate() {
                            details open[at == 0] {
                                summary {
                                    strong { (size(usage.peak_bytes)) } " pid " (process.pid) " "
                                    span.quiet { (shortened(&process.command, 32)) }
                                }
                                (ledger(device, usage))
                            }
                        }
                    }
                }
            }
        }
    }
}

fn ledger(device: &Device, usage: &ProcessDevice) -> Markup {
    let parts = usage.at_peak.largest_first();
    let unknown =
        Vec::from_iter(Part::ALL.into_iter().filter(|&part| usage.at_peak.get(part).is_none()).map(Part::label));
    html! {
        table.ledger {
            @for &(part, bytes) in &parts {
                @if let Some(cache) = usage.tensor_cache.filter(|_| part == Part::Allocations) {
                    (row(None, part.label(), bytes, &meaning(part, device)))
                    @let shares = split_allocations(&usage.at_peak, cache).into_iter().zip(CACHE_LABELS);
                    @for ((band, share), label) in shares.filter(|&((_, share), _)| share > 0) {
                        (detail(Some(band), label, share))
                    }
                } @else {
                    (row(Some(Band::Part(part)), part.label(), bytes, &meaning(part, device)))
                }
            }
            tr.total { th scope="row" { "at the peak" } td.number { (size(usage.peak_bytes)) } }
            @if usage.peak_spilled_bytes > 0 {
                (row(Some(Band::Spilled), "spilled to RAM", usage.peak_spilled_bytes, "not on the card"))
            }
        }
        @if !unknown.is_empty() { p.quiet { "Unknown: " (unknown.join(", ")) "." } }
    }
}

fn meaning(part: Part, device: &Device) -> String {
    match (part, device.resident_threads) {
        (Part::Allocations, _) => "asked of the driver".into(),
        (Part::Rounding, _) => "up to whole 2 MiB blocks".into(),
        (Part::PoolCache, _) => "idle in the driver's pools".into(),
        (Part::KernelStacks, Some(threads)) => format!("for {} threads", grouped(threads)),
        (Part::KernelStacks, None) => "for every thread".into(),
        (Part::DeviceHeap, _) => "for malloc in kernels".into(),
        (Part::Code, _) => "loaded kernels".into(),
        (Part::Context, _) => "the driver's own state".into(),
        (Part::Unattributed, _) => "purpose not seen".into(),
    }
}

fn swatch(band: Option<Band>) -> Markup {
    html! { i.swatch style=[band.map(|band| format!("background:{}", colour(band)))] {} }
}

fn row(band: Option<Band>, label: &str, bytes: impl Into<Option<u64>>, remark: &str) -> Markup {
    html! { tr { th scope="row" { (swatch(band)) (label) " " small { (remark) } } td.number { (size(bytes)) } } }
}

/// A share of the row above.
fn detail(band: Option<Band>, label: &str, bytes: u64) -> Markup {
    html! { tr.detail { th scope="row" { (swatch(band)) (printable(label)) } td.number { (size(bytes)) } } }
}

pub(super) fn host(summary: &Summary) -> Markup {
    let largest = |figure: fn(&Process) -> Option<u64>| {
        let (bytes, process) = summary.largest(figure).filter(|&(bytes, _)| bytes > 0)?;
        let owner = if summary.processes.len() > 1 { format!(", pid {}", process.pid) } else { String::new() };
        Some((bytes, owner, process))
    };
    html! {
        article.card {
            .heading {
                h3 { "Host " span.quiet { (printable(&summary.host_name)) } }
                span { "resident peak " strong { (size(summary.host.peak_resident_bytes)) } }
            }
            .beside {
                .chart.scripted data-chart="host" {}
                table.ledger {
                    (row(Some(Band::Resident), "RAM", summary.host.peak_resident_bytes, &resident_remark(summary)))
                    @if let Some((bytes, owner, _)) = largest(|process| process.host.peak_pinned_bytes) {
                        (row(Some(Band::Pinned), "pinned", bytes, &format!("cannot be swapped{owner}")))
                    }
                    @if let Some((bytes, owner, _)) = largest(|process| process.devices.iter().map(|usage| usage.peak_spilled_bytes).max()) {
                        (row(Some(Band::Spilled), "spilled", bytes, &format!("in RAM, but not counted as resident{owner}")))
                    }
                    @if let Some((bytes, owner, _)) = largest(|process| process.host.peak_managed_bytes) {
                        (row(None, "managed", bytes, &format!("in RAM or on the GPU: which is not visible{owner}")))
                    }
                    @if let Some((bytes, owner, process)) = largest(|process| process.host.peak_virtual_bytes) {
                        (address_space(bytes, &owner, process))
                    }
                }
            }
        }
    }
}

fn address_space(bytes: u64, owner: &str, process: &Process) -> Markup {
    let host = &process.host;
    let bound = if host.peaks_are_lower_bounds { ", at least" } else { "" };
    html! {
        (row(None, "virtual", bytes, &format!("addresses, not RAM{bound}{owner}")))
        @for (name, part) in address_parts(process, bytes) { (detail(None, &name, part)) }
        @if let Some(saved) = host.peak_slimmed_bytes.filter(|&saved| saved > 0) { (row(None, "saved by --slim", saved, "")) }
    }
}
