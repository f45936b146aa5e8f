//! Data as people type it: `25 x f64[141918208]`, `7b bf16`, `9GB`.

mod element;
mod lex;
mod parse;
#[cfg(test)]
mod tests;

use std::fmt;

pub use element::Element;
pub use parse::parse;
use serde::ser::{Serialize, SerializeStruct, Serializer};

use super::context::BLOCK;
use crate::size::{self, SizeError};

/// The most that any one figure given to the planner may be. It keeps every sum far from overflow.
pub const MAX_BYTES: u64 = 1 << 50;
const MAX_TEXT: usize = 16 * 1024;
/// The least that the driver gives an allocation.
const ALIGNMENT: u64 = 512;

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum DataError {
    #[error("there is no data to plan for; write it like 9GB or \"25 x f64[141918208]\"")]
    Empty,
    #[error("the data is described in more than {MAX_TEXT} bytes of text; add up some of it first")]
    TooLong,
    #[error("{0} is too large; the limit is 1 PiB")]
    TooLarge(String),
    #[error("did not expect {0:?} there; write data like 9GB, \"7b fp16\" or \"25 x f64[1000, 1000]\"")]
    Unexpected(String),
    #[error("data cannot be negative, and \"-\" has no other meaning in it")]
    Negative,
    #[error("{0:?} stops short; a number, a type or a closing bracket is missing")]
    Unfinished(String),
    #[error("{0:?} is not a number; use one decimal point, and commas or nothing between thousands")]
    NotANumber(String),
    #[error(
        "the commas in {digits} are ambiguous; write {} for one number, or {} for a shape",
        digits.replace(',', ""),
        digits.replace(',', ", ")
    )]
    ShapeOrNumber { digits: String },
    #[error("the point in {0:?} is ambiguous; write thousands without it, or a fraction with fewer digits")]
    AmbiguousPoint(String),
    #[error("the exponent in {0:?} must be a small whole number")]
    Exponent(String),
    #[error("{0:?} does not give a whole number; add a unit, or write thousands without a point")]
    NotWhole(String),
    #[error("{0:?} is no data at all, because it holds a zero")]
    Zero(String),
    #[error(
        "{word:?} is not a type or a unit{}. Types include f64, f32, f16, bf16, fp8, int64, int32, int8, int4, \
         complex64 and bool; units include MB, MiB, GB and GiB",
        nearest.map(|name| format!(" (the nearest is {name})")).unwrap_or_default()
    )]
    UnknownWord { word: String, nearest: Option<&'static str> },
    #[error("the type {name} is ambiguous; write {choices}")]
    AmbiguousType { name: &'static str, choices: &'static str },
    #[error("{0:?} has no type; add one, as in \"{0} f32\"")]
    NoType(String),
    #[error("{0:?} has no number of elements; write it like f32[1000, 1000] or \"7b fp16\"")]
    NoCount(String),
    #[error("{0}b is ambiguous; write \"{0}b fp16\", with your type, for billions of elements, or \"{0} bytes\"")]
    BytesOrBillions(String),
    #[error("{0:?} is a size, where a number of elements belongs; give a size alone, or a count and a type")]
    SizeAsCount(String),
    #[error("{0:?} multiplies two sizes; to add them, write + between them")]
    TwoSizes(String),
    #[error("{0:?} has two types; to add two arrays, write + between them")]
    TwoTypes(String),
    #[error(
        "the number that ends {0:?} stands alone; follow it with x to multiply or give it a unit, and write \
         thousands without spaces"
    )]
    StrayNumber(String),
    #[error(transparent)]
    Size(#[from] SizeError),
}

/// `count` allocations of one shape. Without an element type, the shape is one number of bytes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Item {
    pub count: u64,
    pub shape: Vec<u64>,
    pub element: Option<&'static Element>,
}

impl Item {
    /// `None` if it is larger than [`MAX_BYTES`].
    fn new(count: u64, shape: Vec<u64>, element: Option<&'static Element>) -> Option<Self> {
        let mut item = Self { count, shape, element };
        let bits = item.shape.iter().try_fold(item.bits(), |bits, &length| bits.checked_mul(length))?;
        bits.div_ceil(8).checked_mul(count).filter(|&bytes| bytes <= MAX_BYTES)?;
        // `1e9 x 8 bytes` means one array of small records: nobody makes that many tiny allocations.
        if count > 1 && item.bytes_each() < ALIGNMENT {
            match element {
                Some(_) => item.shape.insert(0, count),
                None => item.shape[0] *= count,
            }
            item.count = 1;
        }
        Some(item)
    }

    /// One allocation.
    pub fn of_bytes(bytes: u64) -> Self {
        Self { count: 1, shape: vec![bytes], element: None }
    }

    fn bits(&self) -> u64 {
        self.element.map_or(8, |element| element.bits)
    }

    pub fn bytes_each(&self) -> u64 {
        (self.shape.iter().product::<u64>() * self.bits()).div_ceil(8)
    }

    pub fn bytes(&self) -> u64 {
        self.count * self.bytes_each()
    }
}

/// Whether these are the groups of a number written with thousands separators.
fn could_be_thousands(lengths: &[u64]) -> bool {
    matches!(lengths, [..1000, groups @ ..] if !groups.is_empty() && groups.iter().all(|group| (100..1000).contains(group)))
}

/// Whether a shape is as likely to be one number: `141,918,208` is, but not `128,256,256` or `3,299,299`.
fn reads_as_one_number(lengths: &[u64]) -> bool {
    let is_usual = |&length: &u64| length < 100 || length % 8 == 0 || length % 10 == 0;
    could_be_thousands(lengths) && !lengths.iter().all(is_usual) && !lengths.windows(2).any(|pair| pair[0] == pair[1])
}

/// What `items` take when the driver serves them from blocks of `block` bytes, a multiple of [`BLOCK`]. An allocation
/// above half a block has blocks to itself, and smaller ones share.
pub fn rounded(items: &[Item], block: u64) -> u64 {
    let taken = |item: &Item| {
        let each = item.bytes_each();
        let each = each.next_multiple_of(if each > BLOCK / 2 { BLOCK } else { ALIGNMENT }).max(ALIGNMENT);
        match block / each {
            0 => item.count * each.next_multiple_of(block),
            sharing => item.count / sharing * block + item.count % sharing * each,
        }
    };
    items.iter().filter(|item| item.bytes() > 0).map(taken).sum::<u64>().next_multiple_of(block)
}

/// Writes the item so that [`parse`] reads it back.
impl fmt::Display for Item {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.count > 1 {
            write!(f, "{} x ", self.count)?;
        }
        let lengths: Vec<String> = self.shape.iter().map(u64::to_string).collect();
        let comma = if reads_as_one_number(&self.shape) { ", " } else { "," };
        match self.element {
            Some(element) => write!(f, "{}[{}]", element.name, lengths.join(comma)),
            None => f.write_str(&size::exact(self.bytes_each())),
        }
    }
}

impl Serialize for Item {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut fields = serializer.serialize_struct("Item", 5)?;
        fields.serialize_field("text", &self.to_string())?;
        fields.serialize_field("count", &self.count)?;
        fields.serialize_field("type", &self.element.map(|element| element.name))?;
        fields.serialize_field("shape", &self.element.map(|_| &self.shape))?;
        fields.serialize_field("bytes", &self.bytes())?;
        fields.end()
    }
}
