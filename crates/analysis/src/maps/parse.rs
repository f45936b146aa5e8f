//! Finds the mappings in a capture, and passes over the prompts and prose around them.

use crate::size::KIB;

/// The kernel's `[vsyscall]` page is listed up here, but is no part of VIRT.
const KERNEL_ADDRESSES: u64 = 1 << 63;

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum ParseError {
    #[error("it lists no memory mappings; expected the text of /proc/PID/smaps, /proc/PID/maps or `pmap -x PID`")]
    NoMappings,
    #[error("line {0} starts like a memory mapping but is cut short or damaged")]
    Damaged(usize),
    #[error("lines {0} and {1} describe the same addresses, so it holds more than one capture; keep one")]
    SeveralCaptures(usize, usize),
    #[error("it is the output of `pmap -X`, whose columns vary; save `pmap -x PID` or /proc/PID/smaps instead")]
    ExtendedPmap,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Access {
    pub read: bool,
    pub write: bool,
    pub execute: bool,
    pub shared: bool,
}

#[derive(Debug)]
pub struct Mapping<'a> {
    pub start: u64,
    pub end: u64,
    pub access: Access,
    /// A path, or only its last part from `pmap`; a name in brackets; or empty.
    pub name: &'a str,
    pub resident: Option<u64>,
    pub swapped: Option<u64>,
    pub huge_pages: Option<u64>,
    line: usize,
}

impl Mapping<'_> {
    pub fn len(&self) -> u64 {
        self.end - self.start
    }
}

pub struct Capture<'a> {
    /// In address order, without overlap.
    pub mappings: Vec<Mapping<'a>>,
    /// `pmap`'s last line gives a total that the lines above it do not reach.
    pub short_of_total: bool,
}

pub fn capture(text: &str) -> Result<Capture<'_>, ParseError> {
    let mut mappings: Vec<Mapping> = Vec::new();
    let mut stated_total = None;
    let mut pmap_has_rss = true;
    let mut name_may_follow = false;
    let line_end = if text.contains('\n') { '\n' } else { '\r' };
    for (line, number) in text.split(line_end).zip(1..).filter(|(line, _)| !is_unused_field(line)) {
        // Mail quotes lines with `>`, and editors put a byte-order mark before the first.
        let line = line.trim_start_matches(|c: char| c.is_whitespace() || matches!(c, '>' | '`' | '\u{feff}'));
        let (first, rest) = word(line);
        if first.is_empty() {
            continue;
        }
        // Mail wraps a line just where its name starts.
        if std::mem::take(&mut name_may_follow) && is_name(line.trim_end()) {
            mappings.last_mut().into_iter().for_each(|mapping| mapping.name = plain_name(line));
        } else if let Some(field) = first.strip_suffix(':') {
            if let Some(mapping) = mappings.last_mut() {
                smaps_field(mapping, field, rest).ok_or(ParseError::Damaged(number))?;
            }
        } else if let Some((start, end)) = address_range(first) {
            let mapping = proc_line(start, end, rest, number).ok_or(ParseError::Damaged(number))?;
            name_may_follow = mapping.name.is_empty();
            add(&mut mappings, mapping);
        } else if let Some(start) = pmap_address(first, rest) {
            add(&mut mappings, pmap_line(start, rest, pmap_has_rss, number).ok_or(ParseError::Damaged(number))?);
        } else if first == "Address" {
            if word(rest).0 == "Perm" {
                return Err(ParseError::ExtendedPmap);
            }
            pmap_has_rss = rest.contains("RSS");
        } else if first == "total" {
            stated_total = rest.split_whitespace().find_map(|figure| kibibytes(figure.trim_end_matches('K')));
        }
    }
    mappings.sort_by_key(|mapping| mapping.start);
    if let Some(pair) = mappings.windows(2).find(|pair| pair[0].end > pair[1].start) {
        return Err(ParseError::SeveralCaptures(pair[0].line.min(pair[1].line), pair[0].line.max(pair[1].line)));
    }
    let listed: u64 = mappings.iter().map(Mapping::len).sum();
    mappings.retain(|mapping| mapping.start < KERNEL_ADDRESSES);
    if mappings.is_empty() {
        return Err(ParseError::NoMappings);
    }
    Ok(Capture { mappings, short_of_total: stated_total.is_some_and(|total| total > listed) })
}

/// A mapping that grows while the file is being read is listed again, over what it swallowed.
fn add<'a>(mappings: &mut Vec<Mapping<'a>>, new: Mapping<'a>) {
    if mappings.last().is_some_and(|last| new.start < last.end && last.end < new.end) {
        while mappings.pop_if(|last| (new.start..new.end).contains(&last.start)).is_some() {}
        if let Some(last) = mappings.last_mut().filter(|last| last.start < new.start) {
            last.end = last.end.min(new.start);
            last.resident = last.resident.map(|bytes| bytes.min(last.len()));
        }
    }
    mappings.push(new);
}

/// Most lines of smaps are like `Pss: 4 kB`, and this passes over them cheaply.
fn is_unused_field(line: &str) -> bool {
    const USED: [&str; 5] = ["Rss", "Swap:", "Shared_H", "Private_H", "Address"];
    line.as_bytes().first().is_some_and(u8::is_ascii_uppercase) && !USED.iter().any(|start| line.starts_with(start))
}

fn is_name(line: &str) -> bool {
    let is_prompt = line.ends_with(['$', '#', '%', '>']);
    line.starts_with('/') && !is_prompt || line.starts_with('[') && line.ends_with(']')
}

/// Gives `pmap`'s names as /proc does, and drops the mark on a deleted file.
fn plain_name(name: &str) -> &str {
    let name = name.trim_matches(|c: char| c.is_whitespace() || c == '`');
    match name.strip_prefix('[').and_then(|name| name.strip_suffix(']')).map(str::trim) {
        Some("anon") => "",
        Some("stack") => "[stack]",
        Some(segment) if segment.starts_with("shmid=") => "/SYSV",
        _ => name.trim_end_matches("(deleted)").trim_end(),
    }
}

fn word(text: &str) -> (&str, &str) {
    let text = text.trim_start();
    text.split_once(char::is_whitespace).unwrap_or((text, ""))
}

fn address(text: &str) -> Option<u64> {
    (text.len() >= 8).then(|| u64::from_str_radix(text, 16).ok())?
}

fn address_range(text: &str) -> Option<(u64, u64)> {
    let (start, end) = text.split_once('-')?;
    Some((address(start)?, address(end)?))
}

/// `pmap` pads addresses to the pointer's width. Eight digits could as well be a ticket number or a date.
fn pmap_address(first: &str, rest: &str) -> Option<u64> {
    let has_mode = || rest.split_whitespace().any(|column| access(column).is_some());
    (first.len() == 16 || first.len() == 8 && has_mode()).then(|| address(first))?
}

fn kibibytes(text: &str) -> Option<u64> {
    text.parse::<u64>().ok()?.checked_mul(KIB)
}

/// Reads `rw-p` from /proc, or `rw-s-` from `pmap`.
fn access(text: &str) -> Option<Access> {
    match *text.as_bytes() {
        [
            read @ (b'r' | b'-'),
            write @ (b'w' | b'-'),
            execute @ (b'x' | b'-'),
            share @ (b's' | b'p' | b'-'),
            ref tail @ ..,
        ] if tail.len() <= 1 => {
            Some(Access { read: read != b'-', write: write != b'-', execute: execute != b'-', shared: share == b's' })
        }
        _ => None,
    }
}

fn mapping(start: u64, end: u64, access: Access, name: &str, line: usize) -> Option<Mapping<'_>> {
    let name = plain_name(name);
    (start < end).then_some(Mapping { start, end, access, name, resident: None, swapped: None, huge_pages: None, line })
}

/// `START-END MODE OFFSET DEVICE INODE NAME`
fn proc_line(start: u64, end: u64, rest: &str, line: usize) -> Option<Mapping<'_>> {
    let (mode, rest) = word(rest);
    let (_offset, rest) = word(rest);
    let (_device, rest) = word(rest);
    let (inode, name) = word(rest);
    inode.parse::<u64>().ok()?;
    mapping(start, end, access(mode)?, name, line)
}

/// `START KBYTES [RSS DIRTY] MODE [OFFSET DEVICE] NAME`
fn pmap_line(start: u64, rest: &str, has_rss: bool, line: usize) -> Option<Mapping<'_>> {
    let (size, mut rest) = word(rest);
    let end = start.checked_add(kibibytes(size.trim_end_matches('K'))?)?;
    let resident = kibibytes(word(rest).0).filter(|_| has_rss);
    let access = loop {
        let column;
        (column, rest) = word(rest);
        if let Some(access) = access(column) {
            break access;
        }
        if column != "-" {
            kibibytes(column)?;
        }
    };
    let (offset, after_offset) = word(rest);
    let name = if offset.len() == 16 && address(offset).is_some() { word(after_offset).1 } else { rest };
    let mapping = mapping(start, end, access, name, line)?;
    resident.is_none_or(|bytes| bytes <= mapping.len()).then_some(Mapping { resident, ..mapping })
}

fn smaps_field(mapping: &mut Mapping, field: &str, rest: &str) -> Option<()> {
    let length = mapping.len();
    let bytes = || {
        let (figure, unit) = word(rest);
        // A figure without its unit may have lost digits too.
        kibibytes(figure).filter(|&bytes| bytes <= length && unit.trim_start().starts_with("kB"))
    };
    match field {
        // The first wins: a pasted `smaps_rollup` or `status` may follow the last mapping.
        "Rss" if mapping.resident.is_none() => mapping.resident = Some(bytes()?),
        "Swap" if mapping.swapped.is_none() => mapping.swapped = bytes(),
        "Shared_Hugetlb" | "Private_Hugetlb" => {
            mapping.huge_pages = bytes().map(|bytes| mapping.huge_pages.unwrap_or(0).saturating_add(bytes).min(length));
        }
        _ => {}
    }
    Some(())
}
