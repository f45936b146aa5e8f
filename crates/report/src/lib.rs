//! Renders analysis results. It never computes a figure.

pub mod live;
pub mod plan;
pub mod summary;
pub mod terminal;
