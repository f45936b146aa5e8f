//! What paging cost, which lines caused it, and what would stop it. The page shares the sentences.

use vramscope_analysis::summary::{Device, LineToll, PagingToll, Relief, Summary};
use vramscope_model::size::{Size, grouped};

use super::rows::{Detail, SourceText};
use crate::table::Align::{Left, Right};
use crate::table::Table;
use crate::terminal::{WIDTH, paragraph};
use crate::words::short_duration;

const LEAD: &str = "Paging: ";

/// Empty for a job that fit.
pub(super) fn section(summary: &Summary, detail: Detail, source: SourceText) -> String {
    let mut out = String::new();
    for device in &summary.devices {
        let Some(toll) = PagingToll::of(summary, device) else { continue };
        out += &format!("\n{}", paragraph(LEAD, &account(summary, device, &toll)));
        out += &lines(&toll, detail, source);
    }
    out
}

fn lines(toll: &PagingToll, detail: Detail, source: SourceText) -> String {
    if toll.lines.is_empty() {
        return String::new();
    }
    let describe = |line: &LineToll| match source(&line.frame) {
        Some(code) => format!("{}:  {code}", line.place),
        None => line.place.clone(),
    };
    let mut table =
        Table::new([(lost_heading(toll).to_uppercase(), Right), ("MOVED".into(), Right), ("LINE".into(), Left)]);
    for line in toll.lines.iter().take(detail.rows()) {
        table.row([short_duration(line.lost_ms), Size(line.moved_bytes).to_string(), describe(line)]);
    }
    let indent = " ".repeat(LEAD.len());
    table.text(WIDTH - LEAD.len()).lines().map(|row| format!("{indent}{row}\n")).collect()
}

pub fn lost_heading(toll: &PagingToll) -> &'static str {
    if toll.slowed_ms > 0 { "Lost (est.)" } else { "Lost" }
}

/// The time lost, the traffic and the relief, as one paragraph.
pub fn account(summary: &Summary, device: &Device, toll: &PagingToll) -> String {
    let gpu = if summary.devices.len() > 1 { format!("GPU {}", device.number) } else { "the GPU".into() };
    let moves = if toll.moved_in_bytes == 0 && toll.moved_out_bytes == 0 {
        format!("Nothing moved between {gpu} and RAM.")
    } else {
        format!("{} moved to {gpu}, and {} out to RAM.", Size(toll.moved_in_bytes), Size(toll.moved_out_bytes))
    };
    let mut sentences = vec![time_lost(summary, toll)];
    if toll.unseen_graph_count > 0 {
        sentences.push(unseen_graphs(toll));
    }
    sentences.extend([moves, relief(toll.relief)]);
    if toll.has_graphs_of_jax {
        sentences.push("To let paging see JAX's kernels, add `--xla_gpu_enable_command_buffer=` to XLA_FLAGS.".into());
    }
    sentences.join(" ")
}

fn unseen_graphs(toll: &PagingToll) -> String {
    let launches = match toll.unseen_graph_count {
        1 => "1 launch of a CUDA graph".into(),
        count => format!("{} launches of CUDA graphs", grouped(count)),
    };
    format!("It may have lost far more in {launches}, which paging can neither move data for nor time.")
}

fn time_lost(summary: &Summary, toll: &PagingToll) -> String {
    let (stalled, slowed) = (short_duration(toll.stalled_ms), short_duration(toll.slowed_ms));
    let (lost, run) = (short_duration(toll.lost_ms()), short_duration(summary.duration_ms));
    let who = match toll.process_count {
        1 => "The job".into(),
        count => format!("Added up, {count} processes"),
    };
    match (toll.stalled_ms, toll.slowed_ms) {
        // That nothing was timed does not show that nothing was lost.
        (0, 0) => "Data went to RAM, and the time that this cost is unknown.".into(),
        (_, 0) => format!("{who} lost {lost} in a run of {run}, stalled for moves."),
        (0, _) => format!("{who} lost an estimated {lost} in a run of {run}, in kernels that used data in RAM."),
        _ => format!(
            "{who} lost about {lost} in a run of {run}: {stalled} stalled for moves, and an estimated {slowed} in \
             kernels that used data in RAM."
        ),
    }
}

fn relief(relief: Relief) -> String {
    match relief {
        Relief::At(bytes) => format!("Paging would stop on a GPU with {} for the job.", Size(bytes)),
        Relief::AtMost(bytes) => {
            format!("To stop paging takes a GPU with at most {}, the sum for its processes.", Size(bytes))
        }
        Relief::SoFar(bytes) => {
            format!("What was recorded would not page on a GPU with {}, but the job may need more.", Size(bytes))
        }
        Relief::Unknown => "The size of GPU at which paging would stop is unknown.".into(),
    }
}
