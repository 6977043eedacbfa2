//! The one handler of API clients. It takes a request from its bytes to its response.

use std::net::IpAddr;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use http::request::Parts;
use http::{HeaderMap, HeaderName};
use ipnet::IpNet;
use odoo_firewall_net::fairness::{Presence, Pressure, with_sender};
use odoo_firewall_net::memory::{self, MemoryBudget};
use odoo_firewall_rules::{Code, Version};
use pingora_core::protocols::Stream;

use crate::call::{AppState, Lifecycle, Metrics, Report, RequestContext};
use crate::odoo;
use crate::protocol::{
    self, Answer, Envelope, Failure, Operation, Origin, ParsingBudget, Request, RequestId, Response, Route, Task,
    quoted,
};
use crate::server::{Connection, Service};
use crate::write::Writes;

/// A body of this size is parsed in about a millisecond.
const MAX_INLINE_PARSE: usize = 64 * 1024;
const REQUEST_ID: HeaderName = HeaderName::from_static("firewall-request-id");
const STARTING: &str = "The firewall is starting, and waits for Odoo. Try again.";
const STOPPING: &str = "The firewall is stopping, and did not run this call. Try again.";

pub struct Api {
    pub lifecycle: Arc<Lifecycle>,
    pub metrics: Arc<Metrics>,
    pub writes: Writes,
    /// The peers whose `X-Forwarded-For` is believed.
    pub trusted_proxies: Vec<IpNet>,
    pub bodies: MemoryBudget,
    pub parsing: ParsingBudget,
    pub pressure: Pressure,
    pub max_body_bytes: usize,
    pub max_connections: usize,
}

impl Service for Api {
    fn answer(&self, connection: Connection<'_>) -> impl Future<Output = Option<Stream>> + Send {
        with_sender(self.serve(connection))
    }
}

impl Api {
    async fn serve(&self, mut connection: Connection<'_>) -> Option<Stream> {
        let body = connection.read_body(&self.bodies, self.max_body_bytes).await;
        let running = self.lifecycle.enter();
        let (head, peer) = (connection.head().clone(), connection.peer());
        // An error can repeat the request, so its share of the memory stays taken until the response has gone.
        let _share = body.clone();
        let response = match (self.lifecycle.app.get(), &running) {
            (Some(app), Some(_)) => Presence::serve(self.respond(app, &head, peer, body), connection.is_closed()).await,
            (None, Some(_)) => self.refuse_unserved(&head, body, STARTING),
            (_, None) => self.refuse_unserved(&head, body, STOPPING),
        };
        // A client that keeps its connections busy would otherwise never make way.
        if running.is_none() || connection.is_slot_wanted() {
            connection.close_afterwards();
        }
        connection.respond(response).await
    }

    /// `body` is a failure when it could not be read within the limits.
    ///
    /// The future must be run to its end, even if the client leaves: a write's outcome is recorded in it.
    async fn respond(&self, app: &Arc<AppState>, head: &Parts, peer: IpAddr, body: Result<Bytes, Failure>) -> Response {
        let route = Route::of(&head.method, head.uri.path());
        let address = protocol::client_address(&head.headers, peer, &self.trusted_proxies);
        let origin = Origin { id: RequestId::fresh(), protocol: route.protocol(), address };
        let mut envelope = Envelope::new(origin.protocol, app.odoo.version().major);
        let mut report = Report::new(origin);

        let handling = async {
            // The body is kept to the end, as its share of the memory stands for what was parsed from it.
            let (body, parsing_part) = self.parsing.admit(body?).await?;
            let weight = self.bodies.part(body.len()).max(parsing_part).max((self.max_connections as f64).recip());
            let request = decode(route, head, &body, &mut envelope).await?;
            self.run(app, request, &head.headers, weight, &mut report).await
        };
        let (outcome, in_odoo) = odoo::timed(pin!(handling)).await;

        if let Some(Code::UpstreamUnavailable | Code::OutcomeUnknown) = outcome.as_ref().err().and_then(Failure::code) {
            app.odoo.doubt();
        }
        let failure = outcome.as_ref().err().cloned();
        let response = match outcome {
            Ok(answer) => memory::aside_if_large(answer.json.len(), move || envelope.answer(answer)).await,
            Err(failure) => envelope.failure(&failure),
        };
        report.finish(app, &self.metrics, failure.as_ref(), in_odoo);
        with_id(response, origin.id)
    }

    /// `weight` is the part of the connections or of the memory that the request takes.
    async fn run(
        &self,
        app: &Arc<AppState>,
        Request { database, operation }: Request,
        headers: &HeaderMap,
        weight: f64,
        report: &mut Report,
    ) -> Result<Answer, Failure> {
        let ours = app.odoo.database();
        if let Some(other) = database.filter(|name| name != ours) {
            let message = format!("This firewall serves the database `{ours}`, not {}.", quoted(&other));
            return Err(Failure::bad_request(message));
        }
        let (proof, task) = match operation {
            Operation::Probe(probe) => return Ok(app.answer_probe(&probe)),
            Operation::Login(proof) => return app.log_in(&proof, report).await,
            Operation::OpenSession(proof) => return app.open_session(&proof, report).await,
            Operation::CloseSession(proof) => return app.close_session(&proof, report).await,
            Operation::Run(proof, task) => (proof, task),
        };
        if let Task::Call(call) | Task::Preview(call) = &task {
            (report.model, report.method) = (call.model.clone(), call.method.clone());
        }
        let identity = app.identities.identify(&proof, report.origin.address).await?;
        let mut request = report.context_of(app, identity)?;
        request.paging = protocol::wants_paging(headers)?;
        request.idempotency_key = protocol::idempotency_key(headers)?;
        let calls = if let Task::Batch(batch) = &task { batch.operations.len() } else { 1 };
        let _share = request.take_share(weight, &self.pressure).await?;
        let _turn = request.admit(calls).await?;
        self.run_task(request, task, report).await
    }

    async fn run_task(&self, mut request: RequestContext, task: Task, report: &mut Report) -> Result<Answer, Failure> {
        match task {
            Task::Call(call) => {
                let permit = request.decide(call).await?;
                report.is_write = !permit.writes().is_empty();
                if report.is_write { self.writes.run(request, permit).await } else { request.read(&permit).await }
            }
            Task::Preview(call) => {
                let permit = request.decide(call).await?;
                self.writes.preview(request, permit).await
            }
            Task::Batch(batch) => {
                report.is_write = !batch.preview;
                self.writes.batch(request, batch).await
            }
            Task::Models => request.models().await,
            Task::Fields(model) => request.fields(&model).await,
            Task::Me => request.me().await,
            Task::SessionInfo => request.session_info().await,
            Task::Documentation(model) => request.documentation(model.as_deref()).await,
        }
    }

    /// Refuses a request that came before the firewall serves, or after.
    fn refuse_unserved(&self, head: &Parts, body: Result<Bytes, Failure>, why: &str) -> Response {
        let (id, decision) = (RequestId::fresh(), Code::UpstreamUnavailable.as_str());
        self.metrics.count_call("", decision, Duration::ZERO, Duration::ZERO);
        tracing::info!(request_id = %id, decision, why, "call");
        let route = Route::of(&head.method, head.uri.path());
        let mut envelope = Envelope::new(route.protocol(), Version::NEWEST.major);
        if let Some(body) = body.ok().filter(|body| body.len() <= MAX_INLINE_PARSE) {
            // This puts a JSON-RPC call's id in the envelope.
            let _ = protocol::decode(route, head, &body, &mut envelope);
        }
        with_id(envelope.failure(&Failure::unavailable(why)), id)
    }
}

/// Parses a large body on another thread, so that the other connections of this one are not held up.
async fn decode(route: Route, head: &Parts, body: &Bytes, envelope: &mut Envelope) -> Result<Request, Failure> {
    if body.len() <= MAX_INLINE_PARSE {
        return protocol::decode(route, head, body, envelope);
    }
    let (head, body, mut noted) = (head.clone(), body.clone(), envelope.clone());
    let decoding = tokio::task::spawn_blocking(move || (protocol::decode(route, &head, &body, &mut noted), noted));
    let request;
    (request, *envelope) =
        decoding.await.map_err(|_| Failure::unavailable("The request could not be parsed, and did not run."))?;
    request
}

fn with_id(mut response: Response, id: RequestId) -> Response {
    if let Ok(id) = id.to_string().try_into() {
        response.headers_mut().insert(REQUEST_ID, id);
    }
    response
}
