//! What is running now, and what on this machine will stop a CUDA job.

pub mod readings;
