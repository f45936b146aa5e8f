//! The container: a header, then sections of compressed JSON, each with its length and checksum.

use std::io::{self, Read};

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::{Gap, Holders, Job, Timeline, Trace};

const MAGIC: &[u8; 12] = b"\x89VRAMSCOPE\r\n";
pub const FORMAT_VERSION: u32 = 1;
pub const MAX_FILE_BYTES: usize = 64 << 20;

/// The other two sections are bounded by their number of processes and points, and fit in the rest of the file.
const MAX_HOLDERS_JSON_BYTES: usize = 24 << 20;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("the file is empty")]
    Empty,
    #[error("this is not a vramscope trace")]
    Foreign,
    #[error("this trace has format {0}, and this vramscope reads up to {FORMAT_VERSION}; upgrade vramscope")]
    Newer(u32),
    #[error("the trace is cut off")]
    Cut,
    #[error("the trace is damaged")]
    Damaged,
    #[error(transparent)]
    Io(io::Error),
}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        if error.kind() == io::ErrorKind::UnexpectedEof { Self::Cut } else { Self::Io(error) }
    }
}

/// Encodes a trace, folding its smallest holders together if it would otherwise pass `MAX_FILE_BYTES`.
pub fn encode(trace: &Trace) -> Vec<u8> {
    let mut holders = json(&trace.holders);
    if holders.len() > MAX_HOLDERS_JSON_BYTES {
        let mut shorter = trace.holders.clone();
        while holders.len() > MAX_HOLDERS_JSON_BYTES && !shorter.frames.is_empty() {
            shorter.halve();
            holders = json(&shorter);
        }
    }
    let mut file = [MAGIC.as_slice(), &FORMAT_VERSION.to_le_bytes()].concat();
    for section in [json(&trace.job), holders, json(&trace.timeline)] {
        let packed = lz4_flex::block::compress(&section);
        for word in [packed.len() as u32, section.len() as u32, crc32fast::hash(&packed)] {
            file.extend(word.to_le_bytes());
        }
        file.extend(packed);
    }
    file
}

fn json(section: &impl Serialize) -> Vec<u8> {
    serde_json::to_vec(section).expect("trace sections hold only plain data")
}

/// Reads a whole trace. A later section that cannot be read is left empty and named in `Job::gaps`.
pub fn read(mut file: impl Read) -> Result<Trace, Error> {
    let mut job = read_job(&mut file)?;
    let holders = section::<Holders>(&mut file).ok().filter(|holders| refers_within(holders, &job));
    let timeline = section::<Timeline>(&mut file).ok().filter(|timeline| timeline.gpus.len() <= job.gpus.len());
    for (name, missing) in [("holders", holders.is_none()), ("timeline", timeline.is_none())] {
        if missing {
            job.gaps.push(Gap::Unreadable(name.into()));
        }
    }
    Ok(Trace { job, holders: holders.unwrap_or_default(), timeline: timeline.unwrap_or_default() })
}

/// Reads the first section alone, which has every total.
pub fn read_job(mut file: impl Read) -> Result<Job, Error> {
    let mut magic = Vec::new();
    file.by_ref().take(MAGIC.len() as u64).read_to_end(&mut magic)?;
    if magic.is_empty() {
        return Err(Error::Empty);
    }
    if !MAGIC.starts_with(&magic) {
        return Err(Error::Foreign);
    }
    match word(&mut file)? {
        0 => return Err(Error::Damaged),
        version if version > FORMAT_VERSION => return Err(Error::Newer(version)),
        _ => {}
    }
    let job: Job = section(&mut file)?;
    let gpus = job.processes.iter().flat_map(|process| {
        let failed_on = process.last_failure.as_ref().and_then(|failure| failure.gpu);
        process.devices.iter().map(|usage| usage.gpu).chain(failed_on)
    });
    if gpus.max().is_some_and(|gpu| gpu >= job.gpus.len()) { Err(Error::Damaged) } else { Ok(job) }
}

fn refers_within(holders: &Holders, job: &Job) -> bool {
    holders.lists.iter().all(|list| {
        let mut frames = list.holders.iter().flat_map(|holder| &holder.stack);
        list.process < job.processes.len()
            && list.gpu.is_none_or(|gpu| gpu < job.gpus.len())
            && frames.all(|&frame| (frame as usize) < holders.frames.len())
    })
}

fn word(file: &mut impl Read) -> io::Result<u32> {
    let mut bytes = [0; 4];
    file.read_exact(&mut bytes)?;
    Ok(u32::from_le_bytes(bytes))
}

fn section<T: DeserializeOwned>(file: &mut impl Read) -> Result<T, Error> {
    let (packed_len, json_len, checksum) = (word(file)? as usize, word(file)? as usize, word(file)?);
    if packed_len.max(json_len) > MAX_FILE_BYTES {
        return Err(Error::Damaged);
    }
    let mut packed = vec![0; packed_len];
    file.read_exact(&mut packed)?;
    if crc32fast::hash(&packed) != checksum {
        return Err(Error::Damaged);
    }
    let json = lz4_flex::block::decompress(&packed, json_len).map_err(|_| Error::Damaged)?;
    serde_json::from_slice(&json).map_err(|_| Error::Damaged)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::*;

    fn sample(holder_count: u32) -> Trace {
        let frame = |n| Frame { function: Some(format!("{n:0>400}")), ..Frame::default() };
        let holder = |n| Holder { bytes: 10, stack: vec![n], ..Holder::default() };
        let holders = (0..holder_count).map(holder).collect();
        Trace {
            job: Job {
                command: vec!["solver".into()],
                ending: Some(Ending::Exited(3)),
                gpus: vec![Gpu::default()],
                processes: vec![Process { devices: vec![Usage::default()], ..Process::default() }],
                ..Job::default()
            },
            holders: Holders {
                frames: (0..holder_count).map(frame).collect(),
                lists: vec![HolderList { process: 0, gpu: Some(0), view: View::DevicePeak, holders }],
            },
            timeline: Timeline::default(),
        }
    }

    #[test]
    fn round_trips() {
        assert_eq!(read(&encode(&sample(3))[..]).unwrap(), sample(3));
    }

    #[test]
    fn a_cut_or_a_flipped_bit_anywhere_is_an_error_or_a_named_gap() {
        let (trace, file) = (sample(2), encode(&sample(2)));
        for at in 0..file.len() {
            let mut flipped = file.clone();
            flipped[at] ^= 0x40;
            for bad in [&file[..at], &flipped] {
                if let Ok(read) = read(bad) {
                    assert!(read == trace || !read.job.gaps.is_empty(), "at {at}");
                    assert_eq!(read.job.processes, trace.job.processes);
                }
            }
        }
    }

    #[test]
    fn says_what_kind_of_file_it_cannot_read() {
        let mut newer = encode(&sample(1));
        newer[MAGIC.len()] = 9;
        assert!(matches!(read(&newer[..]), Err(Error::Newer(9))));
        assert!(matches!(read(&b"{\"schema\": 1}"[..]), Err(Error::Foreign)));
        assert!(matches!(read(&b""[..]), Err(Error::Empty)));
        assert!(matches!(read(&newer[..5]), Err(Error::Cut)));
    }

    #[test]
    fn an_index_out_of_range_is_damage() {
        let mut trace = sample(1);
        trace.holders.frames.clear();
        assert_eq!(read(&encode(&trace)[..]).unwrap().job.gaps, [Gap::Unreadable("holders".into())]);
        trace.job.gpus.clear();
        assert!(matches!(read(&encode(&trace)[..]), Err(Error::Damaged)));
    }

    #[test]
    fn too_many_holders_are_folded_and_keep_their_sum() {
        let holders = read(&encode(&sample(50_000))[..]).unwrap().holders;
        assert_eq!(holders.frames.len(), 25_000);
        assert_eq!(holders.lists[0].holders.iter().map(|holder| holder.bytes).sum::<u64>(), 500_000);
    }
}
