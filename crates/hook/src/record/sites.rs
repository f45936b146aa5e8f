//! Finds the site for the calling stack, storing the stack only the first time that it is seen.

use std::hash::BuildHasher;

use rustc_hash::FxBuildHasher;
use vramscope_shm::{AccountId, Counter, MAX_SITES, Record, SiteId};

use super::{Recorder, Table};
use crate::arch::Registers;
use crate::call::Call;
use crate::stack::{Depth, Stacks, mix};
use crate::{heap, sys};

/// A program that keeps compiling code keeps making new hashes for the same sites.
const MAX_HASHES: usize = 3 * MAX_SITES;

#[derive(Default)]
pub struct SiteIndex {
    stacks: Stacks,
    /// By a 64-bit hash of the stack and all else that tells sites apart.
    by_hash: Table<u64, SiteId>,
    /// By a hash of its named frames instead, which stay the same when code is loaded or compiled again.
    by_frames: Table<u64, SiteId>,
    without_stack: Table<(AccountId, Counter), SiteId>,
}

impl Recorder {
    /// The site for memory that a driver call takes. Outside one, the stack is read from here.
    pub(super) fn site_of(&mut self, call: Option<&Call>, account: AccountId, counter: Counter) -> SiteId {
        let Some(call) = call else { return self.site(Registers::here(), Depth::Full, "", 0, account, counter).0 };
        let (site, is_new) = self.site(call.registers, Depth::Full, call.name, call.kernel, account, counter);
        if is_new && counter == Counter::ContextBlocks && call.kind == crate::call::Kind::Context {
            self.name(site, sys::thread_name().as_bytes());
        } else if is_new && call.kernel != 0 && counter != Counter::ContextBlocks {
            call.unnamed_sites.borrow_mut().push(site);
        }
        site
    }

    #[inline]
    pub(super) fn site(
        &mut self,
        from: Registers,
        depth: Depth,
        call: &'static str,
        kernel: usize,
        account: AccountId,
        counter: Counter,
    ) -> (SiteId, bool) {
        if !heap::is_running_out() {
            let stack = self.sites.stacks.capture(from, depth);
            let purpose = FxBuildHasher.hash_one((account, counter, kernel, call.as_ptr()));
            let hash = mix(stack, purpose);
            if let Some(&site) = self.sites.by_hash.get(&hash) {
                return (site, false);
            }
            if let Some(found) = self.site_by_frames(purpose, call, account, counter) {
                if self.sites.by_hash.len() >= MAX_HASHES {
                    self.sites.by_hash.clear();
                }
                self.sites.by_hash.put(hash, found.0);
                return found;
            }
        }
        (self.site_without_stack(account, counter), false)
    }

    #[cold]
    fn site_by_frames(
        &mut self,
        purpose: u64,
        call: &str,
        account: AccountId,
        counter: Counter,
    ) -> Option<(SiteId, bool)> {
        let sites = &self.book.sites;
        if !sites.has_room(0) {
            return None;
        }
        if let Some(version) = crate::stack::unknown_python() {
            self.book.unknown_python.set(version.as_bytes());
        }
        let call =
            if call.is_empty() { Record::default() } else { self.sites.stacks.store_text(call.as_bytes(), sites)? };
        let frames = self.sites.stacks.pack(sites)?;
        let hash = frames.iter().fold(purpose, |hash, frame| mix(hash, FxBuildHasher.hash_one(frame)));
        if let Some(&site) = self.sites.by_frames.get(&hash) {
            return Some((site, false));
        }
        let site = sites.add(account, counter, sites.store_stack(call, &frames)?)?;
        self.sites.by_frames.put(hash, site);
        Some((site, true))
    }

    #[cold]
    fn site_without_stack(&mut self, account: AccountId, counter: Counter) -> SiteId {
        self.book.lost_stacks.count();
        let sites = &self.book.sites;
        let add = || sites.add(account, counter, Record::default()).expect("spare sites are kept for each counter");
        *self.sites.without_stack.entry((account, counter)).or_insert_with(add)
    }

    fn name(&mut self, site: SiteId, subject: &[u8]) {
        if let Some(subject) = self.sites.stacks.store_text(subject, &self.book.sites) {
            self.book.sites.set_subject(site, subject);
        }
    }

    pub fn name_sites(&mut self, call: &Call, kernel: Option<&[u8]>) {
        for (site, kernel) in
            call.unnamed_sites.take().into_iter().zip(std::iter::repeat(kernel).map_while(|name| name))
        {
            self.name(site, kernel);
        }
    }

    /// Whether the call comes from a library whose file name starts with one of `prefixes`.
    pub fn is_called_from(&mut self, call: &Call, prefixes: &[&str]) -> bool {
        self.sites.stacks.capture(call.registers, Depth::Full);
        self.sites.stacks.caller().is_some_and(|name| prefixes.iter().any(|prefix| name.starts_with(prefix.as_bytes())))
    }
}
