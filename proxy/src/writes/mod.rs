//! Runs calls that write.

use std::sync::Arc;

use odoo_firewall_rules::{Code, Permit};

use crate::outcome::{Answer, Failure};
use crate::pipeline::{Batch, Exchange, Gateway};

pub struct Writes;

impl Writes {
    pub fn new(_: &Arc<Gateway>) -> Self {
        Self
    }

    pub async fn run(&self, exchange: Exchange, permit: Permit) -> Result<Answer, Failure> {
        if permit.approval().is_some() {
            return Err(Failure::refused(Code::ApprovalRequired, "This call needs approval."));
        }
        exchange.check_records(permit.record_checks()).await?;
        exchange.charge(&permit)?;
        let reply = exchange.send(&permit).await.map_err(|error| exchange.failure(permit.call(), error))?;
        exchange.filter(&permit, reply).await
    }

    pub async fn preview(&self, _: Exchange, _: Permit) -> Result<Answer, Failure> {
        Err(Failure::refused(Code::RouteNotAllowed, "Previews are not served."))
    }

    pub async fn batch(&self, _: Exchange, _: Batch) -> Result<Answer, Failure> {
        Err(Failure::refused(Code::RouteNotAllowed, "Batches are not served."))
    }
}
