//! Everything that happens to a call that writes. It runs once, and is on record before Odoo sees it.
//!
//! `perform.rs` follows one write from start to end, and docs/writes.md says what users may rely on.

pub mod action;
mod answers;
mod approvals;
mod batch;
mod business_keys;
mod changes;
mod fingerprint;
mod idempotency;
mod job;
mod lookup;
mod masking;
mod perform;
mod preview;
mod proof;
mod references;
mod results;
mod sending;
mod values;
pub mod webhook;

use std::time::Duration;

use odoo_firewall_rules::Permit;
use odoo_firewall_store::{Approval, Error};
use tokio::sync::broadcast;

pub use self::masking::{MASKED, Mask};

use self::approvals::Gate;
use self::idempotency::IdempotencyKey;
use self::job::Job;
use self::perform::Performed;
use self::results::StepResult;
use crate::call::RequestContext;
use crate::odoo::Reply;
use crate::protocol::{Answer, Failure};

const ANNOUNCEMENTS_BUFFERED: usize = 256;

#[derive(Clone, clap::Args)]
#[command(next_help_heading = "Writes")]
pub struct WriteOptions {
    /// How long a held call may wait for its approval and then be sent again
    #[arg(long, value_name = "SECONDS", default_value_t = 86_400)]
    #[arg(value_parser = clap::value_parser!(u64).range(1..=31_536_000))]
    pub approval_timeout: u64,
}

pub struct Writes {
    action: action::Locator,
    approval_life: Duration,
    batch_room: batch::Room,
    waiting: broadcast::Sender<Approval>,
}

impl Writes {
    pub fn new(options: &WriteOptions) -> Self {
        Self {
            action: action::Locator::default(),
            approval_life: Duration::from_secs(options.approval_timeout),
            batch_room: batch::Room::default(),
            waiting: broadcast::Sender::new(ANNOUNCEMENTS_BUFFERED),
        }
    }

    /// Hears of each approval once, when it starts to wait.
    pub fn waiting_approvals(&self) -> broadcast::Receiver<Approval> {
        self.waiting.subscribe()
    }

    pub async fn run(&self, request: RequestContext, permit: Permit) -> Result<Answer, Failure> {
        let job = Job::single(&permit);
        let key = idempotency::key_of(&request, job.steps)?;
        let is_compared = key.is_some() || job.approval().is_some();
        let fingerprint = if is_compared { fingerprint::of_call(&request.app.store, &permit) } else { String::new() };
        match self.perform(&request, job, &IdempotencyKey { key, fingerprint }, &mut Gate::Ask).await? {
            Performed::Results(results) => StepResult::only(results)?.answer(&request, &permit).await,
            Performed::NotLoaded { report, .. } => request.filter(&permit, Reply::new(report.to_string())).await,
        }
    }

    pub async fn preview(&self, request: RequestContext, permit: Permit) -> Result<Answer, Failure> {
        Ok(Answer::of(&preview::of(&request, Job::single(&permit), None).await?))
    }
}

fn store_failure(error: Error) -> Failure {
    if matches!(error, Error::TooManyApprovals) {
        return Failure::rate_limited("Too many calls of this login wait for approval. Have them decided first.", 60);
    }
    Failure::store(&error)
}
