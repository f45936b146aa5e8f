//! What the pipeline knows about an array, and the rules that arrays and passes must obey.

use crate::Error;
use std::ops::Range;

/// What kernels do with an array.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    /// Uploaded, never downloaded.
    Read,
    /// Downloaded, never uploaded: kernels set every element of their piece.
    Write,
    ReadWrite,
}

impl Access {
    pub(crate) fn reads(self) -> bool {
        self != Access::Write
    }

    pub(crate) fn writes(self) -> bool {
        self != Access::Read
    }
}

/// How an array reaches the kernels.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// Cut into pieces by rows. A pass that only reads it also gets up to `halo` rows on each side.
    Split { halo: usize },
    /// Every piece sees all of it.
    Whole,
    /// Whole, and set back to its first contents at the start of each pass that writes it.
    Reduction,
}

/// The size and role of one array.
#[derive(Clone, Copy, Debug)]
pub struct Spec {
    pub rows: usize,
    pub row_bytes: usize,
    pub access: Access,
    pub kind: Kind,
}

impl Spec {
    pub(crate) fn bytes(&self) -> usize {
        self.rows * self.row_bytes
    }

    pub(crate) fn is_split(&self) -> bool {
        matches!(self.kind, Kind::Split { .. })
    }

    pub(crate) fn halo(&self) -> usize {
        match self.kind {
            Kind::Split { halo } => halo.min(self.rows),
            Kind::Whole | Kind::Reduction => 0,
        }
    }
}

/// An array in host memory.
pub(crate) struct HostArray {
    pub spec: Spec,
    pub address: usize,
    /// What a reduction starts from. Empty for other arrays.
    pub identity: Box<[u8]>,
}

impl HostArray {
    pub fn span(&self) -> Range<usize> {
        self.address..self.address + self.spec.bytes()
    }
}

/// Checks that an array can join `others`.
pub(crate) fn check_new(others: &[HostArray], address: usize, spec: &Spec) -> Result<(), Error> {
    let index = others.len();
    let refuse = |why: String| Err(Error::Invalid(format!("array {index} {why}")));
    let bytes = spec.rows.checked_mul(spec.row_bytes).filter(|&bytes| isize::try_from(bytes).is_ok());
    let Some(end) = bytes.and_then(|bytes| address.checked_add(bytes)) else {
        return refuse(format!(
            "cannot exist: {} rows of {} bytes exceed the address space",
            spec.rows, spec.row_bytes
        ));
    };
    if address == 0 && end > 0 {
        return refuse("is a null pointer".into());
    }
    if spec.halo() > 0 && !spec.access.reads() {
        return refuse("has a halo but is never read".into());
    }
    for (first, other) in others.iter().enumerate() {
        if spec.is_split() && other.spec.is_split() && spec.rows != other.spec.rows {
            return refuse(format!(
                "has {} rows but array {first} has {}: arrays that are cut into pieces need the same number of rows",
                spec.rows, other.spec.rows
            ));
        }
        let overlaps = address.max(other.address) < end.min(other.span().end);
        if overlaps && (spec.access.writes() || other.spec.access.writes()) {
            return Err(Error::Overlap { first, second: index });
        }
    }
    Ok(())
}

/// What a pass does with each array: what `named` says or, if it is empty, what the array was added for.
pub(crate) fn resolve_uses(specs: &[Spec], named: &[(usize, Access)]) -> Result<Vec<Option<Access>>, Error> {
    let refuse = |why: String| Err(Error::Invalid(why));
    let mut uses = vec![None; specs.len()];
    if named.is_empty() {
        if let Some(index) = specs.iter().position(|spec| spec.halo() > 0 && spec.access.writes()) {
            return refuse(format!(
                "array {index} has a halo and is written, so a piece would read rows that its neighbour has changed: \
                 write to a second array, and name the arrays that each pass reads and writes"
            ));
        }
        uses = specs.iter().map(|spec| Some(spec.access)).collect();
    }
    for &(index, access) in named {
        let Some(spec) = specs.get(index) else { return refuse(format!("there is no array {index}")) };
        if spec.access != Access::ReadWrite && spec.access != access {
            let purpose = if spec.access.reads() { "reading" } else { "writing" };
            return refuse(format!("array {index} was added for {purpose} only"));
        }
        if uses[index].replace(access).is_some() {
            return refuse(format!("the pass names array {index} twice: to read and write it, name it as updated"));
        }
    }
    if !specs.iter().zip(&uses).any(|(spec, access)| spec.is_split() && access.is_some()) {
        return refuse("a pass needs at least one array that is cut into pieces".into());
    }
    Ok(uses)
}
