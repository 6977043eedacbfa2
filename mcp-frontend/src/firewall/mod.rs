//! The client of the firewall's own API, `/firewall/v1/`.

mod cache;
mod credentials;
mod exchange;
mod schema;

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use http::HeaderValue;
use http_body_util::Full;
use hyper_util::client::legacy::Client;
use hyper_util::rt::{TokioExecutor, TokioTimer};
use odoo_firewall_net::outbound::{Connector, Proxy, Trust, connector};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use tokio::sync::Semaphore;

pub use credentials::{Credentials, Fingerprint};
pub use exchange::{Answer, ErrorBody, FORWARDED_FOR, Sending};
pub use schema::{Field, Fields};

use crate::failure::Outcome;
use crate::limits::REPLY_BYTES_IN_FLIGHT;
use cache::Cache;

pub struct Endpoint {
    pub url: url::Url,
    pub database: Option<HeaderValue>,
    pub timeout: Duration,
    pub trust: Trust,
    pub proxy: Option<Proxy>,
}

/// Connections and caches, shared by all callers.
pub struct Firewall {
    endpoint: Endpoint,
    client: Client<Connector, Full<Bytes>>,
    /// A permit for each byte.
    large_replies: Semaphore,
    identities: Cache<Fingerprint, schema::Identity>,
    models: Cache<Fingerprint, schema::Models>,
    fields: Cache<(Fingerprint, String), Fields>,
}

impl Firewall {
    pub fn new(endpoint: Endpoint) -> anyhow::Result<Self> {
        // Shorter than the call's own timeout, so that a connection never made is not taken for a lost reply.
        let connector = connector(&endpoint.url, endpoint.trust.clone(), endpoint.proxy.clone(), endpoint.timeout / 2)?;
        // Let go of an idle connection before the firewall does, or a write could race with its closing.
        let mut builder = Client::builder(TokioExecutor::new());
        let client = builder.pool_idle_timeout(Duration::from_secs(4)).pool_timer(TokioTimer::new()).build(connector);
        let (identities, models, fields) = Default::default();
        Ok(Self { endpoint, client, large_replies: Semaphore::new(REPLY_BYTES_IN_FLIGHT), identities, models, fields })
    }
}

/// The firewall as one login sees it.
#[derive(Clone)]
pub struct Caller {
    pub firewall: Arc<Firewall>,
    pub credentials: Credentials,
    /// The addresses that an HTTP request came through, for a firewall that trusts this frontend as a proxy.
    pub forwarded_for: Option<HeaderValue>,
}

#[derive(Serialize)]
pub struct Operation {
    pub model: String,
    pub method: String,
    pub args: Vec<Value>,
    pub kwargs: Map<String, Value>,
}

impl Operation {
    pub fn new(model: &str, method: &str, args: impl Into<Vec<Value>>) -> Self {
        Self { model: model.to_owned(), method: method.to_owned(), args: args.into(), kwargs: Map::new() }
    }

    pub fn with(mut self, name: &str, value: impl Into<Value>) -> Self {
        self.kwargs.insert(name.to_owned(), value.into());
        self
    }
}

#[derive(Deserialize)]
pub struct Returned<T> {
    pub result: T,
}

impl Caller {
    pub async fn read<T: DeserializeOwned>(&self, operation: &Operation) -> Outcome<Answer<T>> {
        let answer: Answer<Returned<T>> = self.post("call", operation, Sending::READ).await?;
        Ok(answer.map(|body| body.result))
    }

    pub fn timeout(&self) -> Duration {
        self.firewall.endpoint.timeout
    }
}
