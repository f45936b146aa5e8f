//! Turns recorded facts into ledgers, findings and plans. It does no I/O.

pub mod cluster;
pub mod diff;
pub mod live;
pub mod maps;
pub mod need;
pub mod plan;
pub mod size;
pub mod summary;
pub mod timeline;
