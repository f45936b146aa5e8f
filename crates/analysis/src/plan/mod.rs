//! Predicts whether a workload fits a machine.

pub mod cards;
pub mod context;
pub mod data;
pub mod windows;
