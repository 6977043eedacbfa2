//! The policy engine: a policy and Odoo's schema compile to roles, and a role decides each call.

mod call;
pub mod json;
mod refusal;
mod schema;

pub use call::{Call, Style};
pub use refusal::{Code, Refusal};
pub use schema::{Field, FieldFacts, Kind, Model, ModelFacts, Schema, Snapshot};
