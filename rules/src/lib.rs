//! The policy engine: a policy and Odoo's schema compile to roles, and a role decides each call.
//!
//! [`Rules::compile`] makes the roles, [`Role::decide`] gives a [`Permit`] or a [`Refusal`], and the permit's
//! [`Plan`] filters Odoo's answer. Nothing here does I/O or reads a clock.

mod call;
mod condition;
mod errors;
mod gaps;
mod hiding;
mod inspect;
pub mod json;
mod method;
mod method_names;
mod named;
mod nearest;
mod pattern;
mod permit;
mod policy;
mod records;
mod refusal;
mod reply;
mod role;
mod rules;
mod schema;
mod shipped;
mod signature;
mod version;
mod watch;

pub use call::{Call, Style};
pub use condition::{domain_holds, is_falsy};
pub use errors::precedes_commit;
pub use gaps::{Gap, ModelCode};
pub use hiding::Origin;
pub use method_names::{MethodList, UnknownMethod};
pub use nearest::{did_you_mean, nearest};
pub use permit::{Action, Caller, Decision, Permit, Write};
pub use policy::{
    BUILT_IN_POLICY, Console, Limits, MethodChange, Policy, PolicyError, Unique, bare_login, fold as fold_login,
    numbered_login,
};
pub use records::{RecordCheck, VisibleRecords};
pub use refusal::{Code, Refusal};
pub use reply::{Filtered, Plan};
pub use role::{HiddenField, Role, Visibility};
pub use rules::Rules;
pub use schema::{Field, FieldFacts, Kind, Model, ModelFacts, Schema, Snapshot};
pub use shipped::PACKS;
pub use signature::{Part, Returns, Signature, transactional_names};
pub use version::{Version, Versions};
pub use watch::{Grant, Observation, Protections, suggest};
