//! The memory that the hook and the collector share.
