//! Drives the real binary and the real hook against the fake driver.
#![cfg(target_os = "linux")]

mod files;
mod findings;
mod hazards;
mod holders;
mod host;
mod job;
mod ledger;
mod limit;
mod need;
mod program;
mod pytorch;
mod routes;
mod slim;
mod spill;
mod stress;
mod survival;
