//! Logging in and out, as Odoo's clients do it.

use std::sync::Arc;

use odoo_firewall_rules::Code;

use super::{AppState, Report};
use crate::protocol::{Answer, Failure, Proof, session_cookie};

impl AppState {
    /// Odoo answers wrong credentials with `false`, and clients test for that.
    pub async fn log_in(self: &Arc<Self>, proof: &Proof, report: &mut Report) -> Result<Answer, Failure> {
        match self.identities.log_in(proof, report.origin.address).await {
            Ok(identity) => Ok(Answer::of(&report.context_of(self, identity)?.identity.credential.uid)),
            Err(failure) if failure.code() == Some(Code::Unauthenticated) => {
                report.record_refusal(self, &failure);
                Ok(Answer::of(&false))
            }
            Err(failure) => Err(failure),
        }
    }

    pub async fn open_session(self: &Arc<Self>, proof: &Proof, report: &mut Report) -> Result<Answer, Failure> {
        let identity = self.identities.log_in(proof, report.origin.address).await?;
        let request = report.context_of(self, identity)?;
        let info = request.session_info().await?;
        let cookie = session_cookie(Some(&self.identities.start_session(&request.identity, proof)?));
        Ok(Answer { cookie, ..info })
    }

    pub async fn close_session(&self, proof: &Proof, report: &mut Report) -> Result<Answer, Failure> {
        report.identity = Some(self.identities.identify(proof, report.origin.address).await?);
        self.identities.end_session(proof).await?;
        Ok(Answer { cookie: session_cookie(None), ..Answer::of(&()) })
    }
}
