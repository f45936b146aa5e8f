//! Text and JSON for `plan`.

mod inputs;
mod resources;
mod ways;

use serde_json::{Value, json};
use vramscope_analysis::plan::{Check, Plan, Resource};
use vramscope_analysis::size::Size;

pub use ways::Question;

use crate::terminal::paragraph;

pub fn text(plan: &Plan, question: &Question) -> String {
    let mut sections = vec![paragraph("", &verdict(plan)), inputs::echo(plan)];
    sections.extend(plan.checks.iter().map(|check| resources::section(plan, check)));
    for check in plan.checks.iter().filter(|check| check.is_short()) {
        let mut section = format!("Ways out for {}\n", name(check.resource));
        for way in plan.ways_out.iter().filter(|way| way.resource == check.resource) {
            section += &paragraph("  - ", &ways::message(plan, way));
            section.extend(ways::commands(&way.what, question).iter().map(|command| format!("      {command}\n")));
        }
        let dead_ends = plan.dead_ends.iter().filter(|dead_end| dead_end.resource == check.resource);
        let dead_ends: String = dead_ends.map(|dead_end| paragraph("  - ", &ways::obstacle(&dead_end.what))).collect();
        if !plan.ways_out.iter().any(|way| way.resource == check.resource) {
            section += "  None was found.\n";
        }
        if !dead_ends.is_empty() {
            section += &format!("What will not help\n{dead_ends}");
        }
        sections.push(section);
    }
    sections.join("\n")
}

/// The plan's fields, with the words and commands of the text beside them.
pub fn json(plan: &Plan, question: &Question) -> serde_json::Result<Value> {
    let mut value = serde_json::to_value(plan)?;
    value["verdict"] = json!(verdict(plan));
    value["notes"] = json!(inputs::notes(plan));
    for (index, way) in plan.ways_out.iter().enumerate() {
        value["ways_out"][index]["message"] = json!(ways::message(plan, way));
        value["ways_out"][index]["commands"] = json!(ways::commands(&way.what, question));
    }
    for (index, dead_end) in plan.dead_ends.iter().enumerate() {
        value["dead_ends"][index]["message"] = json!(ways::obstacle(&dead_end.what));
    }
    Ok(value)
}

fn name(resource: Resource) -> &'static str {
    match resource {
        Resource::DeviceMemory => "device memory",
        Resource::HostMemory => "host RAM",
        Resource::AddressSpace => "address space",
        Resource::CommitCharge => "commit charge",
    }
}

fn margin(check: &Check) -> Size {
    Size(check.margin_bytes.unwrap_or(0).unsigned_abs())
}

fn verdict(plan: &Plan) -> String {
    let list = |include: fn(&Check) -> bool, phrase: fn(&Check) -> String| {
        plan.checks.iter().filter(|check| include(check)).map(phrase).collect::<Vec<_>>().join(", and ")
    };
    if !plan.fits {
        let short = list(Check::is_short, |check| format!("{} short of {}", margin(check), name(check.resource)));
        let doubt = if plan.tight { " It is tight: that is within the estimate's error." } else { "" };
        return format!("It does not fit: it is {short}.{doubt}");
    }
    let mut verdict = match plan.tight {
        true => {
            let spare = list(|check| check.tight, |check| format!("{} of {}", margin(check), name(check.resource)));
            format!("It fits, but it is tight: the {spare} to spare is within the estimate's error.")
        }
        false => format!("It fits, with {} of device memory to spare.", margin(&plan.checks[0])),
    };
    match (plan.commit_limit_bytes, plan.pagefile_bytes) {
        (Some(limit), None) => verdict += &format!(" But RAM and pagefile must add up to {}.", Size(limit)),
        (_, Some(pagefile @ 1..)) if plan.machine.pagefile.is_none() => {
            verdict += &format!(" But it needs a pagefile of {}.", Size(pagefile));
        }
        _ => {}
    }
    let workload = &plan.workload;
    if plan.machine.ram.is_none() && (workload.pinned_bytes > 0 || workload.host_bytes > 0) {
        verdict += " Host RAM was not checked.";
    }
    if workload.recorded.as_ref().is_some_and(|recorded| recorded.is_lower_bound()) {
        verdict += " But the trace does not show all that the job needs.";
    }
    verdict
}

fn plural(count: u64, one: &str, many: &str) -> String {
    format!("{} {}", vramscope_analysis::size::grouped(count), if count == 1 { one } else { many })
}
