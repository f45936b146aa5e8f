//! Two runs compared, as text.

use vramscope_analysis::diff::{Change, Device, Diff, Host, Place, Run};
use vramscope_analysis::size::Size;
use vramscope_analysis::summary::Frame;
use vramscope_analysis::summary::Part;

use crate::table::Align::{Left, Right};
use crate::table::{Table, shortened};
use crate::terminal::{WIDTH, paragraph};

const PLACES_GROWN: usize = 10;
const PLACES_SHRUNK: usize = 5;
const ROUTES_SHOWN: usize = 3;

/// Old, new, the change, and what it is a figure of.
type Row = [String; 4];

pub fn text(diff: &Diff) -> String {
    let mut table = Table::new([("OLD", Right), ("NEW", Right), ("CHANGE", Right), ("", Left)]);
    let gpus = diff.devices.iter().flat_map(|device| gpu(device).into_iter().chain([Row::default()]));
    for row in gpus.chain(host(&diff.host)) {
        table.row(row);
    }
    let mut out = run("Old: ", &diff.old) + &run("New: ", &diff.new) + "\n" + &table.text(usize::MAX);
    for (lead, findings) in [("New finding: ", &diff.new_findings), ("No longer: ", &diff.gone_findings)] {
        for finding in findings {
            out += &format!("\n{}", paragraph(lead, &format!("{}: {}", finding.kind.label(), finding.message)));
        }
    }
    out.extend(diff.notes.iter().map(|note| format!("\n{}", paragraph("Note: ", note))));
    out
}

fn run(lead: &str, run: &Run) -> String {
    paragraph(lead, &shortened(&run.command.join(" "), WIDTH - lead.len()))
}

fn row(change: &Change, name: &str) -> Row {
    let size = |bytes: Option<u64>| bytes.map_or("unknown".into(), |bytes| Size(bytes).to_string());
    let difference = match change.change_bytes {
        None => String::new(),
        Some(0) => "same".into(),
        Some(bytes) => format!("{}{}", if bytes > 0 { '+' } else { '-' }, Size(bytes.unsigned_abs())),
    };
    [size(change.old_bytes), size(change.new_bytes), difference, name.into()]
}

/// A row for a figure that either run has.
fn row_if_any(change: &Change, name: &str) -> Option<Row> {
    (change.old_bytes.max(change.new_bytes) > Some(0)).then(|| row(change, name))
}

fn label(text: String) -> Row {
    [String::new(), String::new(), String::new(), text]
}

fn gpu(device: &Device) -> Vec<Row> {
    let name = device.new_name.as_ref().or(device.old_name.as_ref()).map_or("", String::as_str);
    let mut rows = vec![row(&device.peak, &format!("GPU {}  {name}", device.number.unwrap_or_default()))];
    let mut parts = Vec::from_iter(&device.at_peak);
    parts.sort_by_key(|(_, change)| std::cmp::Reverse((change.change_bytes.map(i64::unsigned_abs), change.new_bytes)));
    for (&part, change) in parts {
        rows.extend(row_if_any(change, &format!("  {}", part.label())));
        // The driver's own blocks pass from line to line between runs, so only lines that explain the change are shown.
        let explains = |place: &&Place| {
            part == Part::Allocations || (place.change.change_bytes > Some(0)) == (change.change_bytes > Some(0))
        };
        rows.extend(places(device.holders.iter().flatten().filter(|place| place.part == part).filter(explains)));
        if part == Part::Allocations
            && let Some(libraries @ [_, _, ..]) = device.libraries.as_deref()
        {
            rows.push(label("  allocations by library".into()));
            rows.extend(libraries.iter().map(|total| row(&total.change, &format!("    {}", total.library))));
        }
    }
    rows.extend(row_if_any(&device.spilled_peak, "  spilled to RAM"));
    rows.extend(row_if_any(&device.tensor_peak, "  tensor peak"));
    rows.extend(places(device.tensor_holders.iter().flatten()));
    rows
}

fn host(host: &Host) -> Vec<Row> {
    let mut rows = vec![row(&host.resident_peak, "Host resident")];
    rows.extend(row_if_any(&host.pinned_peak, "  pinned"));
    rows.extend(places(host.pinned_holders.iter().flatten()));
    rows.extend(row_if_any(&host.managed_peak, "  managed"));
    rows.extend(places(host.managed_holders.iter().flatten()));
    rows.extend(row_if_any(&host.virtual_peak, "  virtual"));
    rows
}

/// The places that grew most and those that shrank most, from a list with most growth first.
fn places<'a>(places: impl Iterator<Item = &'a Place>) -> Vec<Row> {
    let (grown, shrunk): (Vec<_>, Vec<_>) = places.partition(|place| place.change.change_bytes > Some(0));
    let shown = grown.iter().take(PLACES_GROWN).chain(shrunk.iter().rev().take(PLACES_SHRUNK));
    let mut rows: Vec<Row> = shown.flat_map(|shown| place(shown)).collect();
    if let more @ 1.. = grown.len().saturating_sub(PLACES_GROWN) + shrunk.len().saturating_sub(PLACES_SHRUNK) {
        rows.push(label(format!("    and {more} more, which --json lists")));
    }
    rows
}

fn place(place: &Place) -> Vec<Row> {
    let name = place.frame.as_ref().map_or("no stack".into(), Frame::brief);
    let kernel = place.kernel.as_ref().map(|kernel| format!("{}, launched by ", kernel));
    let own = row(&place.change, &format!("    {}{name}", kernel.unwrap_or_default()));
    let distance = |change: &Change| change.change_bytes.unwrap_or(0).unsigned_abs();
    let matters = |(_, change): &&(_, Change)| distance(change) >= distance(&place.change) / 20;
    let routes = place.routes.iter().filter(matters).take(ROUTES_SHOWN);
    [own]
        .into_iter()
        .chain(routes.map(|(frame, change)| row(change, &format!("      via {}", frame.brief()))))
        .collect()
}
