//! One request of an identified caller, and the steps that take its calls to Odoo and back.

use std::borrow::Cow;
use std::sync::Arc;

use odoo_firewall_net::fairness::Pressure;
use odoo_firewall_net::memory;
use odoo_firewall_rules::json::Reader;
use odoo_firewall_rules::{
    Action, Call, Caller, Code, Decision, Permit, Plan, RecordCheck, Refusal, Role, Rules, Style, VisibleRecords,
};

use super::external_ids::ExternalIds;
use super::state::AppState;
use crate::auth::budgets::{Admission, Budget};
use crate::auth::{self, Identity};
use crate::odoo::{Fault, OdooError, Reply, Sender};
use crate::protocol::{Answer, Failure, Origin, Protocol};

#[derive(Clone)]
pub struct RequestContext {
    pub app: Arc<AppState>,
    pub origin: Origin,
    pub identity: Arc<Identity>,
    pub rules: Arc<Rules>,
    pub role: Arc<Role>,
    pub paging: bool,
    /// From the header. A key in the context is in the permit.
    pub idempotency_key: Option<String>,
    budget: Arc<Budget>,
}

impl RequestContext {
    /// Refuses a caller that the policy gives no role.
    pub fn new(app: Arc<AppState>, origin: Origin, identity: Arc<Identity>) -> Result<Self, Failure> {
        let upgraded = || {
            Failure::unavailable(
                "Odoo has been upgraded, and the firewall has no rules for this version yet. Try again, or tell its operator.",
            )
        };
        let rules = app.rules.for_call().ok_or_else(upgraded)?;
        let role = role_of(&identity, &rules)?;
        let budget = app.budgets.of(&identity.login);
        Ok(Self { app, origin, identity, rules, role, paging: false, idempotency_key: None, budget })
    }

    /// Counts the request's calls against the login's rate, and waits for a place among its concurrent calls.
    pub async fn admit(&self, calls: usize) -> Result<Admission, Failure> {
        self.budget.admit(self.role.limits(), calls).await
    }

    /// Waits until a request of this weight fits into the login's share of the firewall.
    pub async fn take_share(&self, weight: f64, pressure: &Pressure) -> Result<Admission, Failure> {
        self.budget.take_share(weight, pressure).await
    }

    pub(super) fn sender(&self) -> Sender {
        let address = self.origin.address;
        if self.identity.is_external {
            Sender::external(address)
        } else {
            Sender::user(self.identity.credential.uid, address)
        }
    }

    pub fn require_no_recent_timeout(&self, permit: &Permit) -> Result<(), Failure> {
        self.budget.require_no_recent_timeout(permit)
    }

    pub fn note_timeout(&self, permit: &Permit) {
        self.budget.note_timeout(permit.call());
    }

    /// A name that the schema lacks may be new in Odoo, so the call is then decided again on a fresh schema.
    pub async fn decide(&mut self, call: Call) -> Result<Permit, Failure> {
        // Deciding uses the call up. As text, the copy for a second try is far smaller and cheaper than a clone.
        let (style, copy) = (call.style, serde_json::to_vec(&(&call.model, &call.method, &call.args, &call.kwargs)));
        let permit = match self.decide_once(call).await? {
            Err(refusal) if refusal.unknown_name && Box::pin(self.refresh_rules()).await? => {
                let (model, method, args, kwargs) =
                    copy.and_then(|text| serde_json::from_slice(&text)).map_err(|_| refusal)?;
                self.decide_once(Call { model, method, args, kwargs, style }).await??
            }
            decided => decided?,
        };
        if self.role.watched() {
            Box::pin(self.record_observations(&permit)).await;
        }
        Ok(permit)
    }

    /// Moves on to the rules for Odoo's present schema, and says whether they are new.
    pub(super) async fn refresh_rules(&mut self) -> Result<bool, Failure> {
        let rules = self.app.rules.refreshed().await;
        let changed = !Arc::ptr_eq(&rules, &self.rules);
        self.role = role_of(&self.identity, &rules)?;
        self.rules = rules;
        Ok(changed)
    }

    pub(super) async fn decide_once(&self, mut call: Call) -> Result<Result<Permit, Refusal>, Failure> {
        let mut fields: Option<Arc<[String]>> = None;
        let sees_headers = matches!(self.origin.protocol, Protocol::Json2 | Protocol::Firewall);
        loop {
            match self
                .role
                .decide(call, Caller { paging: self.paging, sees_headers, readable_fields: fields.as_deref() })
            {
                Decision::Permit(permit) => return Ok(Ok(permit)),
                Decision::Refusal(refusal) => return Ok(Err(refusal)),
                Decision::NeedsFields(_) if fields.is_some() => {
                    return Err(Failure::bad_request("Name the fields to read."));
                }
                Decision::NeedsFields(undecided) => {
                    fields = Some(Box::pin(self.readable_fields(&undecided.model)).await?);
                    call = undecided;
                }
            }
        }
    }

    /// Runs a permit that writes nothing.
    pub async fn read(&self, permit: &Permit) -> Result<Answer, Failure> {
        self.budget.require_rows(self.role.limits(), 1)?;
        self.require_no_recent_timeout(permit)?;
        self.check_records(permit.record_checks()).await?;
        let leaves_traces = !permit.given_external_ids().is_empty();
        if leaves_traces {
            Box::pin(self.record_read(permit, None)).await?;
        }
        let reply = self.send(permit).await.map_err(|error| self.failure(permit.call(), error))?;
        let answer = self.filter(permit, reply).await?;
        if !leaves_traces {
            self.record_read(permit, Some(&answer)).await?;
        }
        Ok(answer)
    }

    /// Refuses unless each record that a call names is inside the role's filter.
    pub async fn check_records(&self, checks: &[RecordCheck]) -> Result<(), Failure> {
        for check in checks {
            Box::pin(self.verdict(check)).await??;
        }
        Ok(())
    }

    /// Counts the records that a call or a batch is about to write against the login's budget: all, or none.
    pub fn charge(&self, permits: &[Permit]) -> Result<(), Failure> {
        // Once a write has run, it is too late to refuse the records that it reads back.
        let reading_back = permits.iter().filter(|it| !it.writes().is_empty() && !it.fields_read().is_empty());
        let rows: usize = reading_back.map(|permit| permit.ids().len().max(1)).sum();
        if rows > 0 {
            self.budget.require_rows(self.role.limits(), rows)?;
        }
        let records = permits.iter().flat_map(Permit::writes).map(|write| match (&write.action, &write.parent) {
            // With no ids, this stands for whichever lines a replaced list drops.
            (Action::Delete, Some(_)) => write.ids.len(),
            _ => write.ids.len().max(1),
        });
        self.budget.spend_writes(self.role.limits(), records.sum())
    }

    /// Counts rows that the client is shown other than by a read, or refuses all of them.
    pub fn spend_rows(&self, rows: usize) -> Result<(), Failure> {
        self.budget.spend_rows(self.role.limits(), rows)
    }

    pub async fn send(&self, permit: &Permit) -> Result<Reply, OdooError> {
        let outcome = self.ask(permit.call()).await;
        if outcome.as_ref().is_err_and(OdooError::is_timeout) {
            self.note_timeout(permit);
        }
        outcome
    }

    /// Runs a call of the firewall's own making with the caller's rights. Its result is not for the client.
    pub async fn ask(&self, call: &Call) -> Result<Reply, OdooError> {
        let outcome = self.app.odoo.call(&self.identity.credential, call, self.sender()).await;
        if let Err(error) = &outcome {
            Box::pin(self.app.identities.learn_from(&self.identity, error)).await;
        }
        outcome
    }

    /// What the role may see of Odoo's result. Its rows count against the login's budget.
    pub async fn filter(&self, permit: &Permit, reply: Reply) -> Result<Answer, Failure> {
        let mut visible = VisibleRecords::default();
        if permit.plan().needs_records() {
            let (plan, reply) = (permit.plan().clone(), reply.clone());
            let size = reply.json().len();
            let listing = memory::aside_if_large(size, move || plan.records_in(&mut Reader::new(reply.json())?));
            for check in Box::pin(listing).await? {
                visible.insert(&check.model, Box::pin(self.find(&check)).await?);
            }
        }
        let answer = match reply.json().len() {
            ..=memory::MODEST_BODY => filtered(permit.plan(), &visible, reply)?,
            size => {
                let plan = permit.plan().clone();
                Box::pin(memory::aside_if_large(size, move || filtered(&plan, &visible, reply))).await?
            }
        };
        let answer = Answer { hidden_fields: permit.hidden_fields().to_vec(), ..answer };
        match permit.writes() {
            [] => self.spend_rows(answer.rows)?,
            _ => self.budget.add_rows(self.role.limits(), answer.rows),
        }
        self.record_rows(&answer);
        Ok(answer)
    }

    /// What the client is told when Odoo does not answer `call` with a result.
    pub fn failure(&self, call: &Call, error: OdooError) -> Failure {
        match error {
            _ if error.is_access_denied() => auth::rejected(),
            OdooError::Fault(Fault { name, message, status, .. }) => {
                tracing::debug!(request = %self.origin.id, model = call.model, method = call.method, name, "Odoo raised");
                let message = self.role.error_message(&name, &message);
                Fault { name, message, status, ..Fault::default() }.into()
            }
            unanswered => Failure::upstream(&unanswered),
        }
    }

    /// Asks Odoo whether the caller's key still works, before an answer that Odoo is not asked for.
    pub async fn reconfirm(&self) -> Result<(), Failure> {
        self.app.identities.reconfirm(&self.identity, self.origin.address).await
    }

    /// An external id that Odoo does not know names no record yet, and so none that a check could object to.
    pub(super) async fn verdict(&self, check: &RecordCheck) -> Result<Result<(), Refusal>, Failure> {
        let mut check = Cow::Borrowed(check);
        if !check.external_ids.is_empty() {
            let (mut known, names) = (ExternalIds::default(), check.external_ids.iter().map(String::as_str).collect());
            known.look_up(&self.app.account, names).await.map_err(|error| Failure::upstream(&error))?;
            let ids: Vec<_> = check.external_ids.iter().filter_map(|name| known.id_of(&check.model, name)).collect();
            if ids.is_empty() {
                return Ok(Ok(()));
            }
            check.to_mut().ids = ids;
        }
        Ok(check.verdict(&self.find(&check).await?))
    }

    /// The records that match a check, sorted.
    async fn find(&self, check: &RecordCheck) -> Result<Vec<i64>, Failure> {
        let mut found: Vec<i64> = self.ask_for(&check.call(Style::Positional)).await?;
        found.sort_unstable();
        Ok(found)
    }

    pub(super) async fn ask_for<T: serde::de::DeserializeOwned>(&self, call: &Call) -> Result<T, Failure> {
        self.ask(call).await.and_then(|reply| reply.parse()).map_err(|error| self.failure(call, error))
    }
}

fn filtered(plan: &Plan, visible: &VisibleRecords, reply: Reply) -> Result<Answer, Refusal> {
    let source = reply.into_bytes();
    let mut reader = Reader::new(&source)?;
    let filtered = plan.filter(&mut reader, visible)?;
    reader.finish()?;
    let json = match filtered.json {
        Cow::Borrowed(text) if source.as_ptr_range().contains(&text.as_ptr()) => source.slice_ref(text.as_bytes()),
        changed => memory::derived(source.clone(), changed.into_owned().into_bytes()),
    };
    Ok(Answer { json, rows: filtered.rows, has_more: filtered.has_more, ..Answer::default() })
}

fn role_of(identity: &Identity, rules: &Rules) -> Result<Arc<Role>, Failure> {
    let token_role = identity.token.as_ref().and_then(|token| token.role.as_deref());
    let role = token_role.map_or_else(|| rules.role_for(&identity.name_in_policy()), |name| rules.role(name));
    if role.is_some_and(|role| role.mismatch().is_some()) {
        return Err(Failure::unavailable(
            "Odoo has changed, and this role of the firewall's policy no longer fits it. Tell its operator.",
        ));
    }
    role.cloned().ok_or_else(|| {
        let message = match token_role {
            Some(name) => format!("The policy no longer has this token's role, {name:?}. Ask for a new token."),
            None => {
                format!("{} Ask the firewall's operator for a role.", rules.why_no_role(&identity.name_in_policy()))
            }
        };
        Failure::refused(Code::Unauthenticated, message)
    })
}
