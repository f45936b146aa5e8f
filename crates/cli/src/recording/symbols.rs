//! Turns addresses into functions, files and lines, so that a trace needs nothing from this machine.

use std::collections::{BTreeMap, HashMap};
use std::os::unix::fs::MetadataExt;

use blazesym::symbolize::source::{Elf, Source};
use blazesym::symbolize::{CodeInfo, Input, Sym, Symbolizer};
use vramscope_shm::Frame as RawFrame;
use vramscope_trace::{Frame, HolderList, Holders};

const LONGEST_NAME: usize = 400;
/// Debug information takes several times its size in memory to read, so larger files give function names only.
const LARGEST_FILE_WITH_LINES: u64 = 128 << 20;

/// Each raw frame's frames, innermost first: inlining makes several of one address.
#[derive(Default)]
pub struct Symbols(HashMap<RawFrame, Vec<Frame>>);

impl Symbols {
    /// Replaces the holders' indices into `raw` with indices into the trace's own frames.
    pub fn resolve(&mut self, raw: &[RawFrame], mut lists: Vec<HolderList>) -> Holders {
        self.learn(raw);
        let (mut frames, mut known) = (Vec::new(), HashMap::new());
        let mut index_of = |frame| {
            *known.entry(frame).or_insert_with(|| {
                frames.push(Frame::clone(frame));
                frames.len() as u32 - 1
            })
        };
        let indices: Vec<Vec<u32>> =
            raw.iter().map(|frame| self.0[frame].iter().map(&mut index_of).collect()).collect();
        for holder in lists.iter_mut().flat_map(|list| &mut list.holders) {
            holder.stack = holder.stack.iter().flat_map(|&index| &indices[index as usize]).copied().collect();
            holder.subject = holder.subject.as_deref().map(demangle);
        }
        let mut holders = Holders { frames, lists };
        holders.fold_to_fit();
        holders
    }

    fn learn(&mut self, raw: &[RawFrame]) {
        let mut by_module = BTreeMap::<_, Vec<u64>>::new();
        for frame in raw {
            match frame {
                _ if self.0.contains_key(frame) => {}
                RawFrame::Native { path, modified, address } => {
                    by_module.entry((path, *modified)).or_default().push(*address)
                }
                RawFrame::Python { function, file, line } => {
                    let line = Some(*line).filter(|&line| line > 0);
                    self.0.insert(
                        frame.clone(),
                        vec![Frame {
                            function: Some(function.clone()),
                            file: Some(file.clone()),
                            line,
                            ..Frame::default()
                        }],
                    );
                }
            }
        }
        for ((path, modified), addresses) in by_module {
            let mut named = look_up(path, modified, &addresses).unwrap_or_default().into_iter();
            for address in addresses {
                let bare = || vec![Frame { module: Some(path.clone()), offset: Some(address), ..Frame::default() }];
                self.0.insert(
                    RawFrame::Native { path: path.clone(), modified, address },
                    named.next().flatten().unwrap_or_else(bare),
                );
            }
        }
    }
}

/// Opens one module at a time, as a framework's libraries are too large to keep.
fn look_up(path: &str, modified: u64, return_addresses: &[u64]) -> Option<Vec<Option<Vec<Frame>>>> {
    let file = std::fs::metadata(path).ok()?;
    // A file that was rebuilt since it was loaded would give wrong names.
    if (file.mtime() * 1_000_000_000 + file.mtime_nsec()) as u64 != modified {
        return None;
    }
    // Every stack ends in libc, whose lines tell nothing, and whose debug file, if installed, is slow to unpack.
    let is_libc =
        path.rsplit('/').next().is_some_and(|name| name.starts_with("libc.so") || name.starts_with("libc-2."));
    let source = Source::Elf(Elf { debug_syms: !is_libc && file.len() <= LARGEST_FILE_WITH_LINES, ..Elf::new(path) });
    let calls: Vec<u64> = return_addresses.iter().map(|address| address.saturating_sub(1)).collect();
    let symbolizer = Symbolizer::builder().enable_auto_reload(false).build();
    let found = symbolizer.symbolize(&source, Input::VirtOffset(&calls)).ok()?;
    Some(found.iter().map(|found| found.as_sym().and_then(|symbol| frames_of(symbol, path))).collect())
}

fn frames_of(symbol: &Sym, module: &str) -> Option<Vec<Frame>> {
    // A symbol with no size is only the nearest one below, such as `_init` in a stripped library.
    if symbol.size == Some(0) || (symbol.size.is_none() && symbol.code_info.is_none()) {
        return None;
    }
    let frame = |name: &str, place: Option<&CodeInfo>| Frame {
        function: Some(name.chars().take(LONGEST_NAME).collect()),
        file: place.map(|place| place.to_path().to_string_lossy().into_owned()),
        line: place.and_then(|place| place.line),
        module: Some(module.into()),
        offset: None,
    };
    let inlined = symbol.inlined.iter().rev().map(|inlined| frame(&inlined.name, inlined.code_info.as_ref()));
    Some(inlined.chain([frame(&symbol.name, symbol.code_info.as_deref())]).collect())
}

fn demangle(name: &str) -> String {
    let options = cpp_demangle::DemangleOptions::new().no_params().no_return_type();
    let symbol = name.starts_with("_Z").then(|| cpp_demangle::Symbol::new(name).ok()).flatten();
    let plain = symbol.and_then(|symbol| symbol.demangle_with_options(&options).ok());
    plain.as_deref().unwrap_or(name).chars().take(LONGEST_NAME).collect()
}
