//! Runs one decoded request, and keeps what was learnt on the way for the audit.

use std::sync::Arc;
use std::time::{Duration, Instant};

use http::header::SET_COOKIE;
use http::{HeaderMap, HeaderValue};
use odoo_firewall_rules::{Call, Code, Refusal};
use odoo_firewall_store::Event;

use super::{Firewall, probes};
use crate::identity::{Identity, Proof};
use crate::memory;
use crate::origin::Origin;
use crate::outcome::{Answer, Cause, Failure};
use crate::pipeline::{self, Exchange};
use crate::wire::{self, Envelope, Operation, Request, Response, Task, quoted};

const LONGEST_LOGGED_NAME: usize = 100;

pub(super) struct Visit<'a> {
    firewall: &'a Firewall,
    origin: Origin,
    started: Instant,
    headers: &'a HeaderMap,
    identity: Option<Arc<Identity>>,
    exchange: Option<Exchange>,
    /// The model and the method of a single call.
    target: (String, String),
    writes: bool,
    cookie: Option<HeaderValue>,
    /// The part of the shared connections or memory that the request takes.
    pub(super) weight: f64,
}

impl<'a> Visit<'a> {
    pub(super) fn new(firewall: &'a Firewall, origin: Origin, headers: &'a HeaderMap) -> Self {
        let (started, target) = (Instant::now(), Default::default());
        Self {
            firewall,
            origin,
            started,
            headers,
            identity: None,
            exchange: None,
            target,
            writes: false,
            cookie: None,
            weight: 0.0,
        }
    }

    /// Rare and large futures are boxed, so that a plain read does not pay for their size.
    pub(super) async fn run(&mut self, request: Request) -> Result<Answer, Failure> {
        let gateway = &self.firewall.gateway;
        if let Some(other) = request.database.filter(|name| name != gateway.odoo.database()) {
            let ours = gateway.odoo.database();
            let message = format!("This firewall serves the database `{ours}`, not {}.", quoted(&other));
            return Err(Failure::bad_request(message));
        }
        match request.operation {
            Operation::Run(proof, task) => self.run_task(&proof, task).await,
            Operation::Probe(probe) => Ok(probes::answer(&probe, gateway)),
            Operation::Login(proof) => Box::pin(self.answer_login(&proof)).await,
            Operation::OpenSession(proof) => Box::pin(self.open_session(&proof)).await,
            Operation::CloseSession(proof) => Box::pin(self.close_session(&proof)).await,
        }
    }

    pub(super) async fn conclude(
        self,
        outcome: Result<Answer, Failure>,
        in_odoo: Duration,
        envelope: Envelope,
    ) -> Response {
        let allowed = if self.writes { "write" } else { "read" };
        let code = outcome.as_ref().err().and_then(Failure::code);
        let decision = code.map_or(allowed, Code::as_str);
        let login = self.identity.as_ref().map_or("", |identity| &identity.login);
        self.firewall.gateway.store.count_call(login, decision);

        let has_failed = outcome.is_err();
        let mut response = match outcome {
            Ok(answer) => memory::aside_if_large(answer.json.len(), move || envelope.answer(answer)).await,
            Err(failure) => {
                self.record(&failure);
                envelope.failure(&failure)
            }
        };
        self.report(login, if has_failed && code.is_none() { "odoo_error" } else { decision }, in_odoo);
        if let Some(cookie) = self.cookie {
            response.headers_mut().insert(SET_COOKIE, cookie);
        }
        response
    }

    /// Tells the metrics and the log. A read that went well is logged only on request.
    fn report(&self, login: &str, decision: &str, in_odoo: Duration) {
        let role = self.exchange.as_ref().map_or("", |exchange| exchange.role.name());
        let time = self.started.elapsed();
        self.firewall.metrics.count_call(role, decision, time, in_odoo);
        let (Origin { id, address, .. }, (model, method)) = (self.origin, &self.target);
        macro_rules! log {
            ($level:ident) => {
                tracing::$level!(
                    request_id = %id, %address, login, role, decision, model = clipped(model), method = clipped(method),
                    ms = time.as_micros() as f64 / 1e3, "call"
                )
            };
        }
        if decision == "read" { log!(debug) } else { log!(info) }
    }

    async fn run_task(&mut self, proof: &Proof, task: Task) -> Result<Answer, Failure> {
        if let Task::Call(Call { model, method, .. }) | Task::Preview(Call { model, method, .. }) = &task {
            self.target = (model.clone(), method.clone());
        }
        let identity = self.firewall.gateway.identities.identify(proof, self.origin.address).await?;
        let exchange = self.start_exchange(identity)?;
        let exchange = self.exchange.insert(exchange);
        exchange.paging = wire::wants_paging(self.headers)?;
        exchange.idempotency_key = wire::idempotency_key(self.headers)?;
        let calls = if let Task::Batch(batch) = &task { batch.operations.len() } else { 1 };
        let _share = exchange.take_share(self.weight, &self.firewall.pressure).await?;
        let _turn = exchange.admit(calls).await?;

        let writes = &self.firewall.writes;
        match task {
            Task::Call(call) => {
                let permit = exchange.decide(call).await?;
                self.writes = !permit.writes().is_empty();
                if self.writes {
                    Box::pin(writes.run(exchange.clone(), permit)).await
                } else {
                    exchange.read(&permit).await
                }
            }
            Task::Preview(call) => {
                let permit = exchange.decide(call).await?;
                Box::pin(writes.preview(exchange.clone(), permit)).await
            }
            Task::Batch(batch) => {
                self.writes = !batch.preview;
                Box::pin(writes.batch(exchange.clone(), batch)).await
            }
            Task::Models => Box::pin(exchange.models()).await,
            Task::Fields(model) => Box::pin(exchange.fields(&model)).await,
            Task::Me => Box::pin(exchange.me()).await,
            Task::SessionInfo => Box::pin(exchange.session_info()).await,
            Task::Documentation(model) => Box::pin(exchange.documentation(model.as_deref())).await,
        }
    }

    /// Odoo answers wrong credentials with `false`, and clients test for that.
    async fn answer_login(&mut self, proof: &Proof) -> Result<Answer, Failure> {
        match self.firewall.gateway.identities.log_in(proof, self.origin.address).await {
            Ok(identity) => Ok(Answer::of(&self.start_exchange(identity)?.identity.credential.uid)),
            Err(failure) if failure.code() == Some(Code::Unauthenticated) => {
                self.record(&failure);
                Ok(Answer::of(&false))
            }
            Err(failure) => Err(failure),
        }
    }

    async fn open_session(&mut self, proof: &Proof) -> Result<Answer, Failure> {
        let identities = &self.firewall.gateway.identities;
        let exchange = self.start_exchange(identities.log_in(proof, self.origin.address).await?)?;
        let info = exchange.session_info().await?;
        self.cookie = wire::session_cookie(Some(&identities.start_session(&exchange.identity, proof)?));
        Ok(info)
    }

    async fn close_session(&mut self, proof: &Proof) -> Result<Answer, Failure> {
        let identities = &self.firewall.gateway.identities;
        self.identity = Some(identities.identify(proof, self.origin.address).await?);
        identities.end_session(proof).await?;
        self.cookie = wire::session_cookie(None);
        Ok(Answer::of(&()))
    }

    fn start_exchange(&mut self, identity: Arc<Identity>) -> Result<Exchange, Failure> {
        self.identity = Some(Arc::clone(&identity));
        Exchange::new(Arc::clone(&self.firewall.gateway), self.origin, identity)
    }

    /// A login that Odoo has not confirmed is left out: people type passwords into that field.
    fn record(&self, failure: &Failure) {
        let (Cause::Refused(Refusal { code, message, rule, .. }), false) = (&failure.cause, failure.recorded) else {
            return;
        };
        let gateway = &self.firewall.gateway;
        let caller = self.exchange.as_ref().map(Exchange::event).unwrap_or_else(|| Event {
            login: self.identity.as_ref().map(|identity| identity.login.clone()).unwrap_or_default(),
            ..pipeline::event(&self.origin, gateway.rules.current().policy())
        });
        let (model, method) = self.target.clone();
        let (code, message, rule) = (code.as_str().to_owned(), message.clone(), rule.clone().unwrap_or_default());
        gateway.store.record_refusal(Event { model, method, code, message, rule, ..caller });
    }
}

/// A client chose this name, and may have made it megabytes long.
fn clipped(name: &str) -> &str {
    name.get(..name.floor_char_boundary(LONGEST_LOGGED_NAME)).unwrap_or_default()
}
