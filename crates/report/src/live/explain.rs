//! The text of `vramscope explain`.

use std::cmp::Reverse;

use vramscope_analysis::live::explain::Explanation;
use vramscope_analysis::maps::{Breakdown, Category};
use vramscope_analysis::size::{Size, grouped};

use super::{cells, wrapped};
use crate::table::Align::{Left, Right};
use crate::table::Table;
use crate::terminal::printable;

const LABEL_WIDTH: usize = 7;

/// `source` names what was read, for when that is not a running process. Prose is wrapped to `width` columns.
pub fn text(explanation: &Explanation, source: &str, width: usize) -> String {
    let title = match &explanation.process {
        Some(process) => format!("Process {} ({})", process.pid, process.name.as_deref().unwrap_or(cells::UNKNOWN)),
        None => source.into(),
    };
    let split = &explanation.breakdown;
    let plural = if split.mapping_count == 1 { "" } else { "s" };
    let mut text = format!("{}: {} mapping{plural}\n\n", printable(&title), grouped(split.mapping_count));
    text += &parts(split).text(width);
    text += "\n";
    let verdict = &explanation.verdict;
    for (label, statement) in [
        ("RAM", Some(&verdict.ram)),
        ("Empty", verdict.reservations.as_ref()),
        ("Limits", Some(&verdict.limits)),
        ("To do", Some(&verdict.advice)),
    ] {
        let lines = statement.iter().flat_map(|statement| wrapped(statement, width.saturating_sub(LABEL_WIDTH + 1)));
        for (number, line) in lines.enumerate() {
            text += &format!("{:LABEL_WIDTH$} {line}\n", if number == 0 { label } else { "" });
        }
    }
    text
}

fn parts(split: &Breakdown) -> Table {
    let mut table = Table::new([("", Left), ("VIRTUAL", Right), ("RESIDENT", Right), ("", Left)]);
    let mut categories: Vec<Category> = Category::ALL.into_iter().filter(|&part| split.virtual_in(part) > 0).collect();
    categories.sort_by_key(|&part| Reverse(split.virtual_in(part)));
    for part in categories {
        let (name, meaning) = describe(part);
        table.row([
            name.into(),
            Size(split.virtual_in(part)).to_string(),
            cells::size(split.resident_in(part)),
            meaning.into(),
        ]);
    }
    table.row(["total".into(), Size(split.virtual_bytes).to_string(), cells::size(split.resident_bytes)]);
    table
}

fn describe(category: Category) -> (&'static str, &'static str) {
    match category {
        Category::EmptyReservations => ("empty reservations", "addresses with nothing behind them"),
        Category::GpuMappings => ("GPU mappings", "the driver's buffers and GPU windows"),
        Category::Managed => ("managed", "pages that move between RAM and GPU"),
        Category::Pinned => ("pinned", "RAM that the GPU can reach"),
        Category::SharedMemory => ("shared memory", "may also count in other processes"),
        Category::Libraries => ("libraries", "the program and its libraries"),
        Category::MallocArenas => ("malloc arenas", "glibc's heaps for threads, 64 MiB each"),
        Category::Stacks => ("stacks", "one for each thread"),
        Category::Files => ("files", "mapped from disk"),
        Category::Heap => ("heap", "the program's own data"),
    }
}
