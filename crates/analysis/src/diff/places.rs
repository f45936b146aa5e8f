//! Matches two runs' call stacks, and totals them by the user's line.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap, HashSet};

use serde::Serialize;

use super::Change;
use super::lines::{Lines, align};
use super::names::{Names, Routine};
use crate::summary::{Frame, Holder, Part};

/// One line of the user's code. Frames are the new run's, unless only the old run has them.
#[derive(Clone, Debug, Serialize)]
pub struct Place {
    pub part: Part,
    /// Absent for bytes that have no stack.
    pub frame: Option<Frame>,
    pub kernel: Option<String>,
    #[serde(flatten)]
    pub change: Change,
    /// The stacks through this line that changed, most growth first.
    pub stacks: Vec<Stack>,
    /// The same in brief: stacks totalled by the frame that best tells them from the others, largest change first.
    #[serde(skip)]
    pub routes: Vec<(Frame, Change)>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Stack {
    #[serde(flatten)]
    pub change: Change,
    /// Innermost first.
    pub stack: Vec<Frame>,
}

/// A frame in terms that both runs share.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
enum Site<'a> {
    /// At this line of the new run.
    Kept(Routine<'a>, u64),
    /// At this line of the old run, and nowhere in the new.
    Gone(Routine<'a>, u64),
}

/// One stack's old and new bytes.
struct Matched<'a> {
    bytes: [u64; 2],
    latest: &'a Holder,
}

type Stacks<'a> = BTreeMap<Vec<Site<'a>>, Matched<'a>>;

/// An address moves in a rebuild much as a line does in an edit.
fn position(frame: &Frame) -> u64 {
    frame.line.map(u64::from).or(frame.offset).unwrap_or(0)
}

fn lines_by_routine<'a>(holders: &[&'a Holder], names: &'a Names) -> HashMap<Routine<'a>, Lines<'a>> {
    let mut routines = HashMap::<_, Lines>::new();
    for holder in holders {
        let mut callee = None;
        for frame in &holder.stack {
            let routine = names.routine(frame);
            let line = routines.entry(routine).or_default().entry(position(frame)).or_default();
            line.bytes = line.bytes.saturating_add(holder.bytes);
            line.callees.insert(callee.replace(routine));
        }
    }
    routines
}

/// The places whose bytes differ between the old holders and the new, most growth first.
pub(super) fn changed<'a>(holders: [Vec<&'a Holder>; 2], names: &'a Names) -> Vec<Place> {
    let [old, new] = holders.each_ref().map(|holders| lines_by_routine(holders, names));
    let moves: HashMap<_, _> =
        old.iter().filter_map(|(routine, lines)| Some((*routine, align(lines, new.get(routine)?)))).collect();

    let mut places = BTreeMap::<_, Stacks>::new();
    for (side, holders) in holders.iter().enumerate() {
        let site = |frame: &'a Frame| {
            let (routine, line) = (names.routine(frame), position(frame));
            let now = if side == 0 { moves.get(&routine).and_then(|moves| moves.get(&line)) } else { Some(&line) };
            now.map_or(Site::Gone(routine, line), |&now| Site::Kept(routine, now))
        };
        for &holder in holders {
            let kernel = holder.kernel.as_deref().filter(|_| holder.part == Part::KernelStacks);
            let stacks = places.entry((holder.part, holder.frame.as_ref().map(site), kernel)).or_default();
            let sites = holder.stack.iter().map(site).collect();
            let matched = stacks.entry(sites).or_insert(Matched { bytes: [0; 2], latest: holder });
            matched.bytes[side] = matched.bytes[side].saturating_add(holder.bytes);
            matched.latest = holder;
        }
    }
    let mut changed: Vec<Place> = places.into_iter().filter_map(|(key, stacks)| place(key.2, &stacks)).collect();
    changed.sort_by_key(|place| Reverse(place.change.change_bytes));
    changed
}

fn place(kernel: Option<&str>, stacks: &Stacks) -> Option<Place> {
    let total = |side: usize| stacks.values().map(|matched| matched.bytes[side]).fold(0, u64::saturating_add);
    let change = Some(Change::known([0, 1].map(total))).filter(Change::moved)?;
    let shown = stacks.values().max_by_key(|matched| matched.bytes[1])?.latest;
    let all = stacks
        .values()
        .map(|matched| Stack { change: Change::known(matched.bytes), stack: matched.latest.stack.clone() });
    let mut changed: Vec<Stack> = all.filter(|stack| stack.change.moved()).collect();
    changed.sort_by_key(|stack| Reverse(stack.change.change_bytes));
    Some(Place {
        part: shown.part,
        frame: shown.frame.clone(),
        kernel: kernel.map(String::from),
        change,
        stacks: changed,
        routes: routes(stacks),
    })
}

fn routes(stacks: &Stacks) -> Vec<(Frame, Change)> {
    let mut uses = HashMap::<&Site, usize>::new();
    for site in stacks.keys().flat_map(HashSet::<&Site>::from_iter) {
        *uses.entry(site).or_default() += 1;
    }
    let mut totals = BTreeMap::new();
    for (sites, matched) in stacks {
        let own = sites.iter().zip(&matched.latest.stack).filter(|(site, _)| uses[site] < stacks.len());
        if let Some((rarest, frame)) = own.min_by_key(|(site, _)| uses[site]) {
            let (_, bytes) = totals.entry(rarest).or_insert((frame, [0_u64; 2]));
            *bytes = [0, 1].map(|side| bytes[side].saturating_add(matched.bytes[side]));
        }
    }
    let mut routes = Vec::from_iter(totals.into_values().map(|(frame, bytes)| (frame.clone(), Change::known(bytes))));
    routes.retain(|(_, change)| change.moved());
    routes.sort_by_key(|(_, change)| Reverse(change.change_bytes.map(i64::unsigned_abs)));
    routes
}
