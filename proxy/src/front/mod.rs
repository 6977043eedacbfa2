//! Takes a request from its bytes to its response. Start here to follow a call.

mod probes;
mod visit;

use std::net::IpAddr;
use std::sync::Arc;

use bytes::Bytes;
use http::HeaderName;
use http::request::Parts;
use ipnet::IpNet;

use self::visit::Visit;
use crate::origin::{Origin, RequestId};
use crate::outcome::Failure;
use crate::pipeline::Gateway;
use crate::wire::{self, Envelope, Response, Route};
use crate::writes::Writes;

const REQUEST_ID: HeaderName = HeaderName::from_static("firewall-request-id");

pub struct Firewall {
    pub gateway: Arc<Gateway>,
    pub writes: Writes,
    /// The peers whose `X-Forwarded-For` is believed.
    pub trusted_proxies: Vec<IpNet>,
}

impl Firewall {
    /// `body` is a failure when the server could not read it within its limits.
    ///
    /// The future must be run to its end, even if the client leaves: a write's outcome is recorded in it.
    pub async fn respond(&self, head: &Parts, peer: IpAddr, body: Result<Bytes, Failure>) -> Response {
        let route = Route::of(&head.method, head.uri.path());
        let address = wire::client_address(&head.headers, peer, &self.trusted_proxies);
        let origin = Origin { id: RequestId::fresh(), protocol: route.protocol(), address };
        let mut envelope = Envelope::new(origin.protocol, self.gateway.account.version);
        let mut visit = Visit::new(self, origin, &head.headers);

        // The body is kept to the end, as its share of the memory budget stands for what was parsed from it.
        let request = body.clone().and_then(|body| wire::decode(route, head, &body, &mut envelope));
        let outcome = match request {
            Ok(request) => visit.run(request).await,
            Err(failure) => Err(failure),
        };

        let mut response = visit.conclude(outcome, &envelope);
        if let Ok(id) = origin.id.to_string().try_into() {
            response.headers_mut().insert(REQUEST_ID, id);
        }
        response
    }
}
