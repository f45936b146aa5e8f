//! Sorts traces into launches. A job ID alone does not do it: `mpirun` has none, and one allocation can hold many.

use std::collections::{BTreeMap, HashMap};

use super::Rank;

/// With no job ID, a rank that starts this long after all the others ended belongs to another launch. The margin is
/// for clocks that disagree.
const SILENCE_MS: u64 = 60_000;

/// Splits traces that have a rank so that no launch has a rank twice. The earliest launch is first.
pub(super) fn split(mut ranks: Vec<Rank>) -> Vec<Vec<Rank>> {
    ranks.sort_by_key(|rank| rank.started_unix_ms);
    let mut pending = grouped(ranks, |rank| (rank.placement.job_id.clone(), rank.placement.rank_count));
    let mut launches = Vec::new();
    while let Some(mut ranks) = pending.pop() {
        if commands_are_launches(&ranks) {
            pending.extend(grouped(ranks, |rank| rank.command.clone()));
        } else if let Some(at) = after_silence(&ranks).or_else(|| between_repeats(&ranks)) {
            pending.extend([ranks.split_off(at), ranks]);
        } else {
            launches.push(ranks);
        }
    }
    launches.sort_by_key(|ranks| ranks[0].started_unix_ms);
    launches
}

fn grouped<K: Ord>(ranks: Vec<Rank>, key: impl Fn(&Rank) -> K) -> Vec<Vec<Rank>> {
    let mut groups = BTreeMap::<K, Vec<Rank>>::new();
    for rank in ranks {
        groups.entry(key(&rank)).or_default().push(rank);
    }
    groups.into_values().collect()
}

/// One launch can give its ranks different commands. They are separate launches if two commands have the same rank.
fn commands_are_launches(ranks: &[Rank]) -> bool {
    let mut commands = HashMap::new();
    let mut ranks_of_command = HashMap::new();
    let (mut rank_has_two_commands, mut command_has_two_ranks) = (false, false);
    for rank in ranks {
        let number = rank.placement.rank;
        rank_has_two_commands |= *commands.entry(number).or_insert(&rank.command) != &rank.command;
        command_has_two_ranks |= *ranks_of_command.entry(&rank.command).or_insert(number) != number;
    }
    // Commands that name their own rank, as in `--rank 3`, would each end up alone.
    rank_has_two_commands && command_has_two_ranks
}

fn after_silence(ranks: &[Rank]) -> Option<usize> {
    let mut last_seen = ranks[0].last_seen_unix_ms();
    ranks.iter().position(|rank| {
        let silent = rank.started_unix_ms > last_seen.saturating_add(SILENCE_MS);
        last_seen = last_seen.max(rank.last_seen_unix_ms());
        silent && rank.placement.job_id.is_none()
    })
}

/// The longest pause in starts between a rank and its first repeat.
fn between_repeats(ranks: &[Rank]) -> Option<usize> {
    let mut seen = HashMap::new();
    let (first, repeat) =
        ranks.iter().enumerate().find_map(|(at, rank)| Some((seen.insert(rank.placement.rank, at)?, at)))?;
    (first + 1..=repeat).max_by_key(|&at| ranks[at].started_unix_ms - ranks[at - 1].started_unix_ms)
}
