//! What a reader should see first: how the job ended, its findings and its peaks.

use maud::{Markup, html};
use vramscope_analysis::size::Size;
use vramscope_analysis::summary::{Finding, NoteKind, Outcome, Summary};

use super::{extent, size};
use crate::summary::{capacity, duration, request_text};
use crate::table::shortened;
use crate::terminal::printable;

pub(super) fn header(summary: &Summary) -> Markup {
    let (tone, ending) = match (summary.exit_code, summary.signal) {
        (Some(code), _) => (if code == 0 { "good" } else { "bad" }, format!("Exited {code}")),
        (_, Some(signal)) => ("bad", format!("Killed by signal {signal}")),
        _ => ("warning", "Still running".into()),
    };
    let (placement, options) = (&summary.placement, &summary.options);
    let of_ranks = placement.rank_count.map(|count| format!(" of {count}")).unwrap_or_default();
    let facts = [
        Some(summary.host_name.clone()).filter(|name| !name.is_empty()),
        placement.job_id.as_ref().map(|id| format!("job {id}")),
        placement.rank.map(|rank| format!("rank {rank}{of_ranks}")),
        summary.driver_version.as_ref().map(|version| format!("driver {version}")),
        options.slim.then(|| "--slim".into()),
        options.spill.then(|| "--spill".into()),
        options.limit_bytes.map(|limit| format!("--limit {}", Size(limit))),
    ];
    let command = if summary.command.is_empty() { "unknown command".into() } else { summary.command.join(" ") };
    html! {
        header {
            .heading {
                span.brand { "vramscope" }
                button.scripted #theme type="button" {}
            }
            h1 title=(printable(&command)) { (shortened(&command, 240)) }
            ul.facts {
                li.badge.(tone) { (ending) " after " (duration(summary.duration_ms)) }
                li.scripted #started {}
                @for fact in facts.iter().flatten() { li { (printable(fact)) } }
            }
        }
    }
}

pub(super) fn findings(summary: &Summary) -> Markup {
    // Many processes often share a finding. The first of each kind is shown, with the others behind it.
    let mut groups = Vec::<(&Finding, Vec<&Finding>)>::new();
    for finding in &summary.findings {
        match groups.iter_mut().find(|(first, _)| (first.kind, first.cause) == (finding.kind, finding.cause)) {
            Some((_, others)) => others.push(finding),
            None => groups.push((finding, Vec::new())),
        }
    }
    let omissions = Vec::from_iter(summary.notes.iter().filter(|note| note.kind == NoteKind::Incomplete));
    html! {
        #findings {
            @for (first, others) in groups {
                @let is_grave = first.out_of_memory.as_ref().is_some_and(|failure| failure.outcome != Outcome::Recovered);
                article.card.finding.(if is_grave { "bad" } else { "warning" }) {
                    h2 { (first.kind.label()) }
                    (finding(summary, first))
                    p.next { strong { "Next: " } (prose(&first.next_step)) }
                    @if !others.is_empty() {
                        details {
                            summary { (others.len()) " more like it" }
                            @for other in others { (finding(summary, other)) }
                        }
                    }
                }
            }
            @if !omissions.is_empty() {
                article.card.finding.warning {
                    h2 { "This report is incomplete" }
                    @for note in omissions { p { (prose(&note.message)) } }
                }
            }
        }
    }
}

fn finding(summary: &Summary, finding: &Finding) -> Markup {
    html! {
        p {
            (printable(&finding.message))
            @if summary.processes.len() > 1 { span.quiet { " (pid " (finding.pid) ")" } }
        }
        ul { @for line in &finding.evidence { li { (printable(line)) } } }
        @if let Some(failure) = finding.out_of_memory.as_ref().filter(|failure| !failure.stack.is_empty()) {
            details {
                summary { "Stack of the failed call" }
                ol.stack { @for frame in &failure.stack { li { (printable(&frame.to_string())) } } }
            }
        }
    }
}

/// Text whose commands are between backticks.
fn prose(text: &str) -> Markup {
    html! {
        @for (at, piece) in printable(text).split('`').enumerate() {
            @if at % 2 == 1 { code { (piece) } } @else { (piece) }
        }
    }
}

pub(super) fn figures(summary: &Summary) -> Markup {
    let tensor_peak = summary.usages().filter_map(|(_, usage)| usage.peak_tensor_bytes).max();
    let tensor_users = summary.usages().filter(|(_, usage)| usage.peak_tensor_bytes.is_some()).count();
    html! {
        dl #figures {
            @match summary.devices.iter().max_by_key(|device| device.peak_bytes) {
                Some(device) => .card {
                    dt { "GPU peak" @if summary.devices.len() > 1 { ", highest of " (summary.devices.len()) } }
                    dd.figure { @if !device.exact { small { "at least " } } (size(device.peak_bytes)) }
                    @if let Some((capacity, words)) = capacity(summary, device) {
                        dd.quiet.gauge { (words) span.bar { i style={ "width:" (extent(device.peak_bytes, capacity)) } {} } }
                    }
                },
                None => .card { dt { "GPU" } dd.figure { (if summary.complete { "not used" } else { "unknown" }) } },
            }
            @if tensor_peak.is_some() {
                .card {
                    dt { "Tensor peak" @if tensor_users > 1 { ", highest of " (tensor_users) } }
                    dd.figure { (size(tensor_peak)) }
                    dd.quiet { "live in PyTorch, without its idle cache" }
                }
            }
            .card {
                dt { "RAM peak" }
                dd.figure { (size(summary.host.peak_resident_bytes)) }
                dd.quiet {
                    (super::ledger::resident_remark(summary))
                    @if summary.usages().any(|(_, usage)| usage.peak_spilled_bytes > 0) { ", without what was spilled" }
                }
            }
            @if let Some(request) = &summary.request {
                .card #request { dt { "Request next time" } dd { (request_text(request)) } }
            }
        }
    }
}

pub(super) fn notes(summary: &Summary) -> Markup {
    let notes = Vec::from_iter(summary.notes.iter().filter(|note| note.kind != NoteKind::Incomplete));
    html! {
        @if !notes.is_empty() {
            section #notes {
                .heading { h2 { "Notes" } }
                .card { ul { @for note in notes { li { (prose(&note.message)) } } } }
            }
        }
    }
}
