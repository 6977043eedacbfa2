//! Reads what agents send. Many spellings are accepted; one that cannot be read exactly is refused.

pub mod arguments;
pub mod domain;
pub mod literal;
pub mod operation;
pub mod review;
