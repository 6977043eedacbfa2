//! Takes a request from its bytes to its response. Start here to follow a call.

mod probes;
mod visit;

use std::net::IpAddr;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use http::HeaderName;
use http::request::Parts;
use ipnet::IpNet;
use odoo_firewall_rules::{Code, Version};

use self::visit::Visit;
use crate::fairness::Pressure;
use crate::metrics::Metrics;
use crate::odoo;
use crate::origin::{Origin, RequestId};
use crate::outcome::Failure;
use crate::pipeline::Gateway;
use crate::wire::{self, Envelope, ParsingBudget, Request, Response, Route};
use crate::writes::Writes;

/// A body of this size is parsed in about a millisecond.
const LARGEST_GLANCE: usize = 64 * 1024;
const REQUEST_ID: HeaderName = HeaderName::from_static("firewall-request-id");

pub struct Firewall {
    pub gateway: Arc<Gateway>,
    pub writes: Writes,
    /// The peers whose `X-Forwarded-For` is believed.
    pub trusted_proxies: Vec<IpNet>,
    pub metrics: Arc<Metrics>,
    parsing: ParsingBudget,
    pressure: Pressure,
}

impl Firewall {
    pub fn new(
        gateway: Arc<Gateway>,
        writes: Writes,
        trusted_proxies: Vec<IpNet>,
        metrics: Arc<Metrics>,
        pressure: Pressure,
    ) -> Self {
        Self { gateway, writes, trusted_proxies, metrics, parsing: ParsingBudget::new(pressure.clone()), pressure }
    }

    /// `body` is a failure when the server could not read it within its limits.
    /// `weight` is the part of the server's connections or memory that the request takes.
    ///
    /// The future must be run to its end, even if the client leaves: a write's outcome is recorded in it.
    pub async fn respond(&self, head: &Parts, peer: IpAddr, body: Result<Bytes, Failure>, weight: f64) -> Response {
        let route = Route::of(&head.method, head.uri.path());
        let address = wire::client_address(&head.headers, peer, &self.trusted_proxies);
        let origin = Origin { id: RequestId::fresh(), protocol: route.protocol(), address };
        let mut envelope = Envelope::new(origin.protocol, self.gateway.odoo.version().major);
        let mut visit = Visit::new(self, origin, &head.headers);

        // The body is kept to the end, as its share of the memory budget stands for what was parsed from it.
        let body = async { self.parsing.admit(body?).await }.await;
        visit.weight = body.as_ref().map_or(weight, |(_, part)| part.max(weight));
        let request = match &body {
            Ok((body, _)) if body.len() <= LARGEST_GLANCE => wire::decode(route, head, body, &mut envelope),
            Ok((body, _)) => Box::pin(decode_aside(route, head.clone(), body.clone(), &mut envelope)).await,
            Err(failure) => Err(failure.clone()),
        };
        let (outcome, in_odoo) = match request {
            Ok(request) => odoo::timed(pin!(visit.run(request))).await,
            Err(failure) => (Err(failure), Duration::ZERO),
        };

        with_id(visit.conclude(outcome, in_odoo, envelope).await, origin.id)
    }
}

/// Parses a large body on another thread, so that the other connections of this one are not held up.
async fn decode_aside(route: Route, head: Parts, body: Bytes, envelope: &mut Envelope) -> Result<Request, Failure> {
    let mut noted = envelope.clone();
    let decoding = tokio::task::spawn_blocking(move || (wire::decode(route, &head, &body, &mut noted), noted));
    let request;
    (request, *envelope) =
        decoding.await.map_err(|_| Failure::unavailable("The request could not be parsed, and did not run."))?;
    request
}

/// Refuses a request that came before the firewall serves, or after.
pub fn turn_away(head: &Parts, body: Result<Bytes, Failure>, metrics: &Metrics, why: &str) -> Response {
    let (id, decision) = (RequestId::fresh(), Code::UpstreamUnavailable.as_str());
    metrics.count_call("", decision, Duration::ZERO, Duration::ZERO);
    tracing::info!(request_id = %id, decision, why, "call");
    let route = Route::of(&head.method, head.uri.path());
    let mut envelope = Envelope::new(route.protocol(), Version::NEWEST.major);
    if let Some(body) = body.ok().filter(|body| body.len() <= LARGEST_GLANCE) {
        // This puts a JSON-RPC call's id in the envelope.
        let _ = wire::decode(route, head, &body, &mut envelope);
    }
    with_id(envelope.failure(&Failure::unavailable(why)), id)
}

fn with_id(mut response: Response, id: RequestId) -> Response {
    if let Ok(id) = id.to_string().try_into() {
        response.headers_mut().insert(REQUEST_ID, id);
    }
    response
}
