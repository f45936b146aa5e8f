//! What the page's scripts read. Each frame is stored once, as stacks repeat them many times over.

use std::collections::{BTreeMap, HashMap};

use maud::{Markup, PreEscaped, html};
use serde::Serialize;
use vramscope_analysis::summary::{Frame, Holder, LibraryTotal, OutOfMemory, Process, ProcessDevice, Summary};
use vramscope_analysis::timeline::{Band, Chart, Timeline};

use super::colour;
use crate::table::shortened;
use crate::terminal::printable;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Data<'a> {
    started_unix_ms: u64,
    end_ms: u64,
    /// By the `data-chart` attribute of the element that shows each.
    charts: BTreeMap<String, ChartData<'a>>,
    owners: Vec<Owner>,
    frames: Vec<FrameData>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct ChartData<'a> {
    name: String,
    interval_ms: u64,
    times: &'a [u64],
    totals: &'a [u64],
    layers: Vec<LayerData<'a>>,
    /// Its highest point can be below the exact peak.
    is_sampled: bool,
    capacity: Option<u64>,
    failures_ms: Vec<u64>,
}

#[derive(Serialize)]
struct LayerData<'a> {
    label: &'a str,
    colour: String,
    bytes: &'a [u64],
}

/// One process, on one GPU or on the host.
#[derive(Serialize)]
struct Owner {
    name: String,
    views: Vec<View>,
}

#[derive(Serialize)]
struct View {
    name: &'static str,
    about: &'static str,
    #[serde(skip)]
    holders: Vec<HolderData>,
    libraries: Vec<(String, u64)>,
}

#[derive(Serialize)]
struct HolderData {
    bytes: u64,
    part: &'static str,
    colour: String,
    lead: Option<usize>,
    library: Option<String>,
    /// The driver call, and the kernel or thread.
    facts: Vec<String>,
    /// Indices into `frames`, innermost first.
    stack: Vec<usize>,
    native: Vec<usize>,
}

#[derive(Serialize)]
struct FrameData {
    label: String,
    /// The whole name, where `label` is shorter.
    name: Option<String>,
    path: String,
}

#[derive(Default)]
struct Frames<'a> {
    indices: HashMap<&'a Frame, usize>,
    list: Vec<FrameData>,
}

impl<'a> Data<'a> {
    pub fn new(summary: &'a Summary, timeline: &'a Timeline) -> Self {
        let gpus = summary.devices.iter().zip(&timeline.gpus).map(|(device, chart)| {
            let on_it = summary.findings.iter().filter(|finding| finding.device == Some(device.index));
            let data = ChartData {
                capacity: crate::summary::capacity(summary, device).map(|(bytes, _)| bytes),
                failures_ms: on_it.filter_map(|finding| finding.out_of_memory.as_ref()?.at_ms).collect(),
                ..chart_data(format!("GPU {}", device.number), chart)
            };
            (device.index.to_string(), data)
        });
        let host = ChartData { is_sampled: true, ..chart_data("Host".into(), &timeline.host) };
        let charts = gpus.chain([("host".into(), host)]).collect();

        let mut frames = Frames::default();
        let mut usages = Vec::from_iter(summary.usages());
        usages.sort_by_key(|&(process, usage)| {
            (failure(summary, process, usage).is_none(), std::cmp::Reverse(usage.peak_bytes))
        });
        let mut owners: Vec<Owner> =
            usages.iter().map(|(process, usage)| frames.on_gpu(summary, process, usage)).collect();
        owners.extend(summary.processes.iter().map(|process| frames.on_host(process)));
        owners.retain(|owner| !owner.views.is_empty());
        Self { started_unix_ms: summary.started_unix_ms, end_ms: timeline.end_ms, charts, owners, frames: frames.list }
    }

    pub fn has_holders(&self) -> bool {
        !self.owners.is_empty()
    }

    /// Each list of holders has an element of its own, so that the page parses only those that are looked at.
    pub fn elements(&self) -> Markup {
        html! {
            script #data type="application/json" { (script_text(self)) }
            @for view in self.owners.iter().flat_map(|owner| &owner.views) {
                script.holders type="application/json" { (script_text(&view.holders)) }
            }
        }
    }
}

/// JSON in which nothing can end the script element that holds it.
fn script_text(value: &impl Serialize) -> Markup {
    PreEscaped(serde_json::to_string(value).expect("the page's data is plain").replace('<', "\\u003c"))
}

fn chart_data(name: String, chart: &Chart) -> ChartData<'_> {
    let layers = chart.layers.iter().map(|layer| LayerData {
        label: layer.label,
        colour: colour(layer.band),
        bytes: &layer.bytes,
    });
    ChartData {
        name,
        interval_ms: chart.interval_ms,
        times: &chart.at_ms,
        totals: &chart.total_bytes,
        layers: layers.collect(),
        is_sampled: false,
        capacity: None,
        failures_ms: Vec::new(),
    }
}

fn failure<'a>(summary: &'a Summary, process: &Process, usage: &ProcessDevice) -> Option<&'a OutOfMemory> {
    let mut own =
        summary.findings.iter().filter(|finding| (finding.pid, finding.device) == (process.pid, Some(usage.index)));
    own.find_map(|finding| finding.out_of_memory.as_ref())
}

fn owner(place: &str, process: &Process, views: impl IntoIterator<Item = View>) -> Owner {
    Owner {
        name: format!("{place} · pid {} · {}", process.pid, shortened(&process.command, 40)),
        views: views.into_iter().filter(|view| !view.holders.is_empty()).collect(),
    }
}

impl<'a> Frames<'a> {
    fn on_gpu(&mut self, summary: &'a Summary, process: &Process, usage: &'a ProcessDevice) -> Owner {
        let library = |total: &LibraryTotal| (printable(&total.library), total.bytes);
        let (held, tensors) = match failure(summary, process, usage) {
            Some(failure) => (&failure.holders[..], &failure.tensor_holders[..]),
            None => Default::default(),
        };
        let peak = self.view("GPU memory", "on the card at the peak", None, &usage.holders);
        let views = [
            View { libraries: usage.libraries.iter().map(library).collect(), ..peak },
            self.view("Tensors", "in live tensors at their peak", Some(Band::LiveTensors), &usage.tensor_holders),
            self.view("Spilled", "spilled to RAM at the most", Some(Band::Spilled), &usage.spilled_holders),
            self.view("At the failure", "in the largest holders when memory ran out", None, held),
            self.view(
                "Tensors at the failure",
                "in the largest tensors when memory ran out",
                Some(Band::LiveTensors),
                tensors,
            ),
        ];
        owner(&format!("GPU {}", summary.devices[usage.index].number), process, views)
    }

    fn on_host(&mut self, process: &'a Process) -> Owner {
        let views = [
            self.view("Pinned", "pinned at the most", Some(Band::Pinned), &process.host.pinned_holders),
            self.view("Managed", "of managed memory at the most", None, &process.host.managed_holders),
        ];
        owner("Host", process, views)
    }

    /// Holders are sorted into their parts, unless the whole view is one `band`.
    fn view(&mut self, name: &'static str, about: &'static str, band: Option<Band>, holders: &'a [Holder]) -> View {
        let holders = holders.iter().map(|holder| self.holder(holder, band.unwrap_or(Band::Part(holder.part))));
        View { name, about, holders: holders.collect(), libraries: Vec::new() }
    }

    fn holder(&mut self, holder: &'a Holder, band: Band) -> HolderData {
        let facts = [
            holder.call.clone(),
            holder.kernel.as_ref().map(|kernel| format!("kernel {kernel}")),
            holder.thread.as_ref().map(|thread| format!("thread {thread}")),
            holder.is_pool.then(|| "a pool, whose contents are not visible".into()),
        ];
        HolderData {
            bytes: holder.bytes,
            part: band.label(),
            colour: colour(band),
            lead: holder.frame.as_ref().map(|frame| self.index(frame)),
            library: holder.library.as_deref().map(printable),
            facts: facts.iter().flatten().map(|fact| printable(fact)).collect(),
            stack: holder.stack.iter().map(|frame| self.index(frame)).collect(),
            native: holder.native_stack.iter().map(|frame| self.index(frame)).collect(),
        }
    }

    fn index(&mut self, frame: &'a Frame) -> usize {
        *self.indices.entry(frame).or_insert_with(|| {
            let path = frame.file.as_deref().or(frame.module.as_deref()).unwrap_or_default();
            let (label, name) = (printable(&frame.brief()), printable(&frame.to_string()));
            self.list.push(FrameData { name: (name != label).then_some(name), label, path: printable(path) });
            self.list.len() - 1
        })
    }
}
