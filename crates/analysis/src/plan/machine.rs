//! The machine that a job is planned for.

use std::ops::RangeInclusive;

use serde::Serialize;

use super::Basis;
use super::cards::{self, Card};
use super::windows::DriverModel;
use crate::live::readings::DeviceMemory;
use crate::size::{self, MIB, TIB};

/// The most GPUs, and the most processes on them, that a plan covers.
pub const MAX_COUNT: u64 = 1024;
/// Outside these, what reads as a size is a model: 4070 is not bytes, nor 980 Ti tebibytes.
const GPU_SIZES: RangeInclusive<u64> = MIB..=16 * TIB;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Os {
    Linux,
    Windows,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Machine {
    pub gpu: Gpu,
    pub gpu_count: u64,
    pub os: Os,
    pub ram: Option<Host>,
    /// Linux's `ulimit -v`.
    pub address_limit: Option<Limit>,
    /// The rest is for Windows.
    pub driver_model: Option<DriverModel>,
    /// Unknown if Windows manages it.
    pub pagefile: Option<Limit>,
    /// What the system has committed without the job.
    pub committed_bytes: Option<u64>,
}

impl Machine {
    /// A machine of which only the GPUs and the operating system are known.
    pub fn new(gpu: Gpu, gpu_count: u64, os: Os) -> Self {
        Self {
            gpu,
            gpu_count,
            os,
            ram: None,
            address_limit: None,
            driver_model: None,
            pagefile: None,
            committed_bytes: None,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Limit {
    pub bytes: u64,
    pub basis: Basis,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Host {
    pub total_bytes: u64,
    pub in_use_bytes: Option<u64>,
    /// The total is the limit of a control group.
    pub cgroup: bool,
    pub basis: Basis,
}

impl Host {
    pub fn given(total_bytes: u64) -> Self {
        Self { total_bytes, in_use_bytes: None, cgroup: false, basis: Basis::Given }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Gpu {
    /// Unknown for a card given by its size.
    pub name: Option<String>,
    pub card: Option<&'static Card>,
    /// CUDA's total.
    pub usable_bytes: u64,
    /// What the driver keeps for itself, on top of `usable_bytes`.
    pub reserved_bytes: Option<u64>,
    pub in_use_bytes: Option<u64>,
    pub basis: Basis,
}

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum GpuError {
    #[error("{name:?} is ambiguous; write {}", choices(cards))]
    Ambiguous { name: String, cards: Vec<&'static Card> },
    #[error(
        "{name:?} is not a card that vramscope knows{}. Give its memory instead, as in --gpu 24G, or one of: {}",
        if similar.is_empty() { String::new() } else { format!(" (did you mean {}?)", choices(similar)) },
        cards::all().iter().map(|card| card.id.as_str()).collect::<Vec<_>>().join(", ")
    )]
    Unknown { name: String, similar: Vec<&'static Card> },
    #[error("the number of GPUs in {0:?} must be from 1 to {MAX_COUNT}")]
    Count(String),
    #[error("the memory of a GPU must be from 1 MiB to 16 TiB, which {0:?} is not")]
    OutOfRange(String),
    #[error(transparent)]
    Size(size::SizeError),
}

fn choices(cards: &[&Card]) -> String {
    cards.iter().map(|card| card.id.as_str()).collect::<Vec<_>>().join(" or ")
}

impl Gpu {
    pub fn of_card(card: &'static Card) -> Self {
        Self {
            name: Some(card.name.clone()),
            card: Some(card),
            usable_bytes: card.usable_bytes(),
            reserved_bytes: card.total_mib.map(|total| (total - card.usable_mib) * MIB),
            in_use_bytes: None,
            basis: if card.measured { Basis::Measured } else { Basis::Published },
        }
    }

    pub fn of_size(usable_bytes: u64) -> Self {
        Self { name: None, card: None, usable_bytes, reserved_bytes: None, in_use_bytes: None, basis: Basis::Given }
    }

    /// A GPU of this machine, as it is now.
    pub fn installed(name: Option<String>, memory: DeviceMemory) -> Self {
        Self {
            card: name.as_deref().and_then(|name| cards::identify(name, Some(memory.total_bytes))),
            name,
            usable_bytes: memory.total_bytes.saturating_sub(memory.reserved_bytes.unwrap_or(0)),
            reserved_bytes: memory.reserved_bytes,
            in_use_bytes: Some(memory.used_bytes),
            basis: Basis::Measured,
        }
    }

    /// Reads a card's name or size, and the number of such cards if it is given: `8x 1080ti`, `t4 x2`, `l4:4`, `24G`.
    pub fn parse(text: &str) -> Result<(Self, Option<u64>), GpuError> {
        let (count, name) = split_count(text.trim_matches(|c: char| c.is_whitespace() || "'\"".contains(c)));
        let count = count.map(|digits| digits.parse().ok().filter(|count| (1..=MAX_COUNT).contains(count)));
        let count = count.map(|count| count.ok_or_else(|| GpuError::Count(text.into()))).transpose()?;
        let gpu = match (&cards::matching(name)[..], size::parse(name)) {
            ([], Ok(bytes)) if GPU_SIZES.contains(&bytes) => Self::of_size(bytes),
            ([card], _) => Self::of_card(card),
            (cards @ [_, _, ..], _) => return Err(GpuError::Ambiguous { name: name.into(), cards: cards.to_vec() }),
            (_, Err(error @ (size::SizeError::AmbiguousComma(_) | size::SizeError::TooLarge(_)))) => {
                return Err(GpuError::Size(error));
            }
            (_, Ok(_)) if name.ends_with(['b', 'B']) => return Err(GpuError::OutOfRange(name.into())),
            _ => return Err(GpuError::Unknown { name: name.into(), similar: cards::resembling(name) }),
        };
        Ok((gpu, count))
    }

    /// The threads that can be resident at once; for an unknown card, a cautious guess from its size.
    pub fn threads(&self) -> u64 {
        self.card.map_or_else(|| cards::typical_threads(self.usable_bytes), Card::threads)
    }

    /// Whether the figures for a context were measured on this kind of card.
    pub fn is_reference(&self) -> bool {
        self.card.is_some_and(|card| card.measured)
    }

    /// The most that the card's PCIe link carries one way. An unknown card is given the fastest link.
    pub fn link_bytes_per_second(&self) -> u64 {
        const GENERATION_3: u64 = 15_750_000_000;
        GENERATION_3 << (self.card.map_or(5, |card| card.pcie) - 3)
    }
}

fn split_count(text: &str) -> (Option<&str>, &str) {
    const TIMES: [char; 4] = ['x', 'X', '×', '*'];
    let is_digit = |character: char| character.is_ascii_digit();
    // Slurm writes gpu:v100:2.
    let text = text.strip_prefix("gpu:").unwrap_or(text);
    let (head, tail) = (text.trim_start_matches(is_digit), text.trim_end_matches(is_digit));
    let (before, after) = (&text[..text.len() - head.len()], &text[tail.len()..]);
    let bare_name = head.strip_prefix(' ').filter(|name| !cards::matching(name).is_empty());
    let leading = head.trim_start().strip_prefix(TIMES).or(bare_name).filter(|_| !before.is_empty());
    let trailing = tail.trim_end().strip_suffix(|c| TIMES.contains(&c) || c == ':').filter(|name| {
        // The x of GTX 1080 multiplies nothing.
        !after.is_empty() && !["gt", "rt"].iter().any(|series| name.to_lowercase().ends_with(series))
    });
    match (leading, trailing) {
        // In 4090x2 the count is the shorter number.
        (Some(_), Some(name)) if after.len() < before.len() => (Some(after), name.trim()),
        (Some(name), _) => (Some(before), name.trim()),
        (None, Some(name)) => (Some(after), name.trim()),
        (None, None) => (None, text),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(text: &str) -> String {
        match Gpu::parse(text) {
            Ok((gpu, count)) => {
                let name = gpu.card.map_or_else(|| size::exact(gpu.usable_bytes), |card| card.id.clone());
                format!("{} {name}", count.unwrap_or(1))
            }
            Err(error) => error.to_string(),
        }
    }

    #[test]
    fn reads_a_name_or_size_and_a_count() {
        for (text, meaning) in [
            ("1080ti", "1 1080ti"),
            ("1080 Ti", "1 1080ti"),
            ("8x 1080ti", "8 1080ti"),
            ("8 × GTX 1080 Ti", "8 1080ti"),
            ("'8x1080ti'", "8 1080ti"),
            ("RTX 4090", "1 4090"),
            ("rtx4090", "1 4090"),
            ("4090", "1 4090"),
            ("2x4090", "2 4090"),
            ("8 H100", "8 h100"),
            ("16 GB V100", "1 v100-16gb"),
            ("4090x2", "2 4090"),
            ("H100 80G x 8", "8 h100"),
            ("gpu:t4:4", "4 t4"),
            ("24G", "1 24GiB"),
            ("2x 48Gi", "2 48GiB"),
            ("16,945,512,448", "1 16548352KiB"),
        ] {
            assert_eq!(read(text), meaning, "{text}");
        }
    }

    #[test]
    fn names_the_cause_and_the_choices() {
        for (text, message) in [
            ("A100", "write a100-40gb or a100-80gb"),
            ("8x V100", "write v100-16gb or v100-32gb"),
            ("4070", "--gpu 24G"),
            ("3090ti", "did you mean 3090"),
            ("980 Ti", "not a card"),
            ("4070 Ti", "not a card"),
            ("0x t4", "from 1 to 1024"),
            ("99999999999999999999x t4", "from 1 to 1024"),
            ("1,5G", "comma"),
            ("3PB", "from 1 MiB to 16 TiB"),
            ("", "not a card"),
        ] {
            assert!(read(text).contains(message), "{text}: {}", read(text));
        }
    }
}
