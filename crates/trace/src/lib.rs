//! The versioned trace file.
