//! Text for `plan`.
