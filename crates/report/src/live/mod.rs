//! Text and metrics for what is running now.
