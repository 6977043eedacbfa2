//! XML-RPC, read into JSON values and written straight from JSON text.

mod read;
mod tags;
mod write;

pub use read::read_call;
pub use write::{write_fault, write_legacy_fault, write_result};
