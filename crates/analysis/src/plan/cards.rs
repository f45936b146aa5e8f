//! The table of cards, and finding one by the name that a person or the driver gives it.

use std::sync::LazyLock;

use serde::{Deserialize, Serialize};

use crate::size::MIB;

/// One entry of `cards.toml`, which describes the fields.
#[derive(Debug, Deserialize, PartialEq, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Card {
    pub id: String,
    pub name: String,
    #[serde(skip_serializing)]
    models: Vec<String>,
    #[serde(skip_serializing)]
    sold_as_gb: Vec<u32>,
    #[serde(default)]
    pub ecc_mib: u64,
    pub total_mib: Option<u64>,
    pub usable_mib: u64,
    pub sms: u64,
    pub threads_per_sm: u64,
    pub compute_capability: (u32, u32),
    pub pcie: u32,
    #[serde(default)]
    pub geforce: bool,
    #[serde(default)]
    pub measured: bool,
    pub source: String,
}

impl Card {
    pub fn usable_bytes(&self) -> u64 {
        self.usable_mib * MIB
    }

    /// The threads that can be resident at once. Each has a stack.
    pub fn threads(&self) -> u64 {
        self.sms * self.threads_per_sm
    }

    /// The length of the longest model name with which `name` describes this card.
    fn match_length(&self, name: &str) -> Option<usize> {
        let describes = |model: &&String| name.strip_prefix(model.as_str()).is_some_and(|rest| self.is_detail(rest));
        self.models.iter().filter(describes).map(String::len).max()
    }

    /// Whether `rest` holds only this card's size and words that change nothing about its memory.
    fn is_detail(&self, rest: &str) -> bool {
        const HARMLESS: [&str; 11] =
            ["sxm", "sxm2", "sxm3", "sxm4", "sxm5", "pcie", "hbm2", "hbm2e", "hbm3", "hbm3e", "generation"];
        let sizes =
            self.sold_as_gb.iter().flat_map(|gb| ["", "g", "gb", "gi", "gib"].map(|unit| format!("{gb}{unit}")));
        rest.is_empty()
            || sizes
                .chain(HARMLESS.map(String::from))
                .any(|word| rest.strip_prefix(&word).is_some_and(|rest| self.is_detail(rest)))
    }
}

/// Every card, smallest first.
pub fn all() -> &'static [Card] {
    #[derive(Deserialize)]
    struct File {
        card: Vec<Card>,
    }
    static CARDS: LazyLock<Vec<Card>> = LazyLock::new(|| {
        let mut cards = toml::from_str::<File>(include_str!("cards.toml")).expect("cards.toml is tested").card;
        cards.sort_by_key(|card| card.usable_mib);
        cards
    });
    &CARDS
}

/// The cards that `name` can mean: none, one, or the sizes of one model.
pub fn matching(name: &str) -> Vec<&'static Card> {
    let mut name = bare(name);
    // 80GB A100
    if let Some((size, model)) = name.split_once("gb").filter(|(size, _)| matches!(size.parse(), Ok(1..1000_u16))) {
        name = format!("{model}{size}gb");
    }
    let longest = all().iter().filter_map(|card| card.match_length(&name)).max();
    all().iter().filter(|card| longest.is_some() && card.match_length(&name) == longest).collect()
}

/// The card that the driver calls `name`. Its total memory, if known, decides between sizes of one model.
pub fn identify(name: &str, total_bytes: Option<u64>) -> Option<&'static Card> {
    matching(name).into_iter().min_by_key(|card| total_bytes.map(|total| total.abs_diff(card.usable_bytes())))
}

/// Up to three cards whose names resemble `name`, closest first.
pub fn resembling(name: &str) -> Vec<&'static Card> {
    let name = bare(name);
    let likeness = |card: &Card| card.models.iter().map(|model| strsim::jaro_winkler(model, &name)).fold(0.0, f64::max);
    let mut cards: Vec<_> = all().iter().filter(|card| likeness(card) >= 0.8).collect();
    cards.sort_by(|a, b| likeness(b).total_cmp(&likeness(a)));
    cards.truncate(3);
    cards
}

/// A stand-in for the thread count of an unknown card: the most that any card of up to about its size has.
pub fn typical_threads(bytes: u64) -> u64 {
    let reach = (bytes + bytes / 8).max(all()[0].usable_bytes());
    all().iter().filter(|card| card.usable_bytes() <= reach).map(Card::threads).max().unwrap_or_default()
}

/// `NVIDIA GeForce GTX 1080 Ti` becomes `1080ti`.
fn bare(name: &str) -> String {
    let squeezed: String = name.to_lowercase().chars().filter(|character| character.is_alphanumeric()).collect();
    ["nvidia", "geforce", "tesla", "quadro", "gtx", "rtx"].iter().fold(squeezed, |name, brand| name.replace(brand, ""))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::size::GIB;

    fn ids(name: &str) -> Vec<&'static str> {
        matching(name).iter().map(|card| card.id.as_str()).collect()
    }

    #[test]
    fn every_card_is_found_by_its_id_and_is_consistent() {
        for card in all() {
            assert_eq!(ids(&card.id), [&card.id]);
            assert!(card.usable_mib <= card.total_mib.unwrap_or(u64::MAX), "{}", card.id);
            assert!(card.usable_mib + card.ecc_mib <= u64::from(card.sold_as_gb[0]) * 1024, "{}", card.id);
            assert!(!card.source.is_empty() && (3..=5).contains(&card.pcie), "{}", card.id);
        }
    }

    #[test]
    fn finds_cards_as_people_and_drivers_name_them() {
        for (name, id) in [
            ("GTX1080Ti", "1080ti"),
            ("NVIDIA GeForce GTX 1080 Ti", "1080ti"),
            ("Tesla V100-SXM2-16GB", "v100-16gb"),
            ("v100_32g", "v100-32gb"),
            ("H100 80G", "h100"),
            ("NVIDIA H100 80GB HBM3", "h100"),
            ("NVIDIA H100 PCIe", "h100-pcie"),
            ("NVIDIA A100 80GB PCIe", "a100-80gb"),
            ("A100-SXM4-40GB", "a100-40gb"),
            ("a100-40", "a100-40gb"),
            ("80 GB A100", "a100-80gb"),
            ("A10", "a10"),
            ("A10G", "a10g"),
            ("NVIDIA RTX 6000 Ada Generation", "6000ada"),
            ("Tesla T4 16GB", "t4"),
        ] {
            assert_eq!(ids(name), [id], "{name}");
        }
    }

    #[test]
    fn never_takes_one_card_for_another() {
        assert_eq!(ids("A100"), ["a100-40gb", "a100-80gb"]);
        for name in ["H100 NVL", "3090 Ti", "RTX 4090 Laptop GPU", "L40", "3060 8GB", "t4 32gb", "1080", "GH200", ""] {
            assert_eq!(ids(name), [""; 0], "{name}");
        }
    }

    #[test]
    fn total_memory_tells_sizes_apart() {
        assert_eq!(identify("Tesla V100", Some(32 * GIB)).unwrap().id, "v100-32gb");
    }
}
