//! The state of the process and of one request, and what a call that only reads goes through.

mod context;
mod discovery;
mod external_ids;
mod lifecycle;
mod metrics;
mod probes;
mod records;
mod report;
mod rights;
mod sessions;
mod state;

pub use context::RequestContext;
pub use external_ids::ExternalIds;
pub use lifecycle::Lifecycle;
pub use metrics::Metrics;
pub use report::Report;
pub use state::AppState;
