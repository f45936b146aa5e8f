//! One GPU's paged memory.
//!
//! | Question | File |
//! |---|---|
//! | What is there? | `parts` |
//! | What has the program allocated, and which of it holds data? | `blocks`, `allocate`, `contents` |
//! | What memory is behind it? | `frames`, `page_table` |
//! | How many frames may it have? | `budget`, `headroom` |
//! | How is the policy's advice carried out? | `moves`, `copier`, `link` |
//! | What does the ledger hear? | `accounts` |

mod accounts;
mod allocate;
mod blocks;
mod budget;
mod contents;
mod copier;
mod frames;
mod headroom;
mod link;
mod moves;
mod page_table;
mod parts;

pub use blocks::{Block, Kind, Reach, Seen};
pub use parts::Card;
