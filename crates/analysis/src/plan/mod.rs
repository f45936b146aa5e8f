//! Predicts whether a workload fits a machine.
