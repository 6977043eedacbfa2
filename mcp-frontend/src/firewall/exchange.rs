//! One request to the firewall, and its reply or the failure that it amounts to.

use bytes::Bytes;
use futures_util::future::OptionFuture;
use http::header::{AUTHORIZATION, CONTENT_TYPE, PROXY_AUTHORIZATION, RETRY_AFTER};
use http::{HeaderMap, HeaderName, HeaderValue, Method, Request, response::Parts};
use http_body_util::{BodyExt, Full, LengthLimitError, Limited};
use hyper::body::Body;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::Caller;
use crate::extent;
use crate::failure::{Failure, FirstCall, Outcome};
use crate::limits::{MIB, REPLY_BYTES, REPLY_VALUES, SMALL_REPLY_BYTES};

pub const FORWARDED_FOR: HeaderName = HeaderName::from_static("x-forwarded-for");
const MAX_MESSAGE_CHARS: usize = 2000;

#[derive(Clone, Copy)]
pub struct Sending<'a> {
    /// Whether a lost reply leaves the outcome unknown.
    pub may_write: bool,
    pub idempotency_key: Option<&'a str>,
}

impl Sending<'_> {
    pub const READ: Self = Self { may_write: false, idempotency_key: None };

    pub fn lost(self, what_happened: String) -> Failure {
        Failure::new(if self.may_write { "outcome_unknown" } else { "firewall_unavailable" }, what_happened)
    }

    /// A smaller call is the remedy only where this one changed nothing.
    fn too_large(self, limit: &str) -> Failure {
        let message = format!("The firewall's reply is over the limit of {limit}.");
        Failure::new(if self.may_write { "outcome_unknown" } else { "too_large" }, message)
    }
}

pub struct Answer<T> {
    pub body: T,
    pub has_more: bool,
    pub hidden_fields: Vec<String>,
    pub replayed: bool,
}

impl<T> Answer<T> {
    pub fn map<U>(self, change: impl FnOnce(T) -> U) -> Answer<U> {
        let Self { body, has_more, hidden_fields, replayed } = self;
        Answer { body: change(body), has_more, hidden_fields, replayed }
    }
}

/// An error reply, or one failed step of a batch.
#[derive(Deserialize)]
pub struct ErrorBody {
    name: String,
    message: String,
    code: Option<String>,
    step: Option<usize>,
}

impl From<ErrorBody> for Failure {
    fn from(error: ErrorBody) -> Self {
        let message: String = error.message.chars().take(MAX_MESSAGE_CHARS).collect();
        let failure = match error.code {
            Some(code) => Failure::new(&code, message.replacen(&format!("[{code}] "), "", 1)),
            None => Failure::raised_by_odoo(&error.name, message),
        };
        Failure { step: error.step, ..failure }
    }
}

impl Caller {
    pub(super) async fn get<T: DeserializeOwned>(&self, route: &str) -> Outcome<T> {
        Ok(self.exchange(Method::GET, route, Bytes::new(), Sending::READ).await?.body)
    }

    pub async fn post<T: DeserializeOwned>(
        &self,
        route: &str,
        body: &impl Serialize,
        sending: Sending<'_>,
    ) -> Outcome<Answer<T>> {
        let body = serde_json::to_vec(body).map_err(|error| Failure::invalid(error.to_string()))?;
        self.exchange(Method::POST, route, body.into(), sending).await
    }

    async fn exchange<T: DeserializeOwned>(
        &self,
        method: Method,
        route: &str,
        body: Bytes,
        sending: Sending<'_>,
    ) -> Outcome<Answer<T>> {
        let request =
            self.request(method, route, body, sending).map_err(|error| Failure::invalid(error.to_string()))?;
        let (head, body) =
            tokio::time::timeout(self.timeout(), self.send(request, sending)).await.map_err(|_| {
                sending.lost(format!("The firewall did not answer within {:?} (ODOO_TIMEOUT).", self.timeout()))
            })??;
        let unreadable = |error: serde_json::Error| {
            let (status, url) = (head.status, &self.firewall.endpoint.url);
            let what = format!("{url} answered HTTP {status}, but not as Odoo Firewall does.");
            if status.is_success() {
                sending.lost(format!("{what} The reply cannot be read: {error}."))
            } else if status.is_server_error() {
                sending.lost(what)
            } else {
                Sending::READ.lost(what).adding("ODOO_URL must be the firewall's address, not Odoo's.")
            }
        };
        if !head.status.is_success() {
            return Err(serde_json::from_slice(&body).map_or_else(unreadable, |error| refusal(error, &head.headers)));
        }
        let hidden = text(&head.headers, "firewall-hidden-fields").unwrap_or_default();
        Ok(Answer {
            body: serde_json::from_slice(&body).map_err(unreadable)?,
            has_more: text(&head.headers, "firewall-has-more") == Some("true"),
            hidden_fields: hidden.split(',').map(str::trim).filter(|name| !name.is_empty()).map(Into::into).collect(),
            replayed: text(&head.headers, "idempotent-replayed") == Some("true"),
        })
    }

    fn request(
        &self,
        method: Method,
        route: &str,
        body: Bytes,
        sending: Sending,
    ) -> http::Result<Request<Full<Bytes>>> {
        let endpoint = &self.firewall.endpoint;
        let mut request = Request::builder()
            .method(method)
            .uri(format!("{}/firewall/v1/{route}", endpoint.url.as_str().trim_end_matches('/')))
            .header(AUTHORIZATION, self.credentials.header())
            .header(CONTENT_TYPE, HeaderValue::from_static("application/json"))
            .header(HeaderName::from_static("firewall-paging"), HeaderValue::from_static("on"));
        if let Some(database) = &endpoint.database {
            request = request.header(HeaderName::from_static("x-odoo-database"), database);
        }
        if let Some(addresses) = &self.forwarded_for {
            request = request.header(FORWARDED_FOR, addresses);
        }
        if let Some(key) = sending.idempotency_key {
            request = request.header("idempotency-key", key);
        }
        if let Some(login) = odoo_firewall_net::outbound::proxy_login(&endpoint.url, endpoint.proxy.as_ref()) {
            request = request.header(PROXY_AUTHORIZATION, login);
        }
        request.body(Full::new(body))
    }

    async fn send(&self, request: Request<Full<Bytes>>, sending: Sending<'_>) -> Outcome<(Parts, Bytes)> {
        let url = &self.firewall.endpoint.url;
        let reply = self.firewall.client.request(request).await.map_err(|error| {
            let sending = if error.is_connect() { Sending::READ } else { sending };
            sending.lost(format!("No answer from the firewall at {url}: {}.", anyhow::Error::new(error).root_cause()))
        })?;
        let (head, body) = reply.into_parts();
        let too_long = || sending.too_large(&format!("{} MiB", REPLY_BYTES / MIB));
        let expected = match body.size_hint().exact().unwrap_or(REPLY_BYTES as u64) {
            bytes if bytes > REPLY_BYTES as u64 => return Err(too_long()),
            bytes if bytes > SMALL_REPLY_BYTES as u64 => Some(self.firewall.large_replies.acquire_many(bytes as u32)),
            _ => None,
        };
        let _turn = OptionFuture::from(expected).await;
        let body = match Limited::new(body, REPLY_BYTES).collect().await {
            Ok(body) => body.to_bytes(),
            Err(error) if error.is::<LengthLimitError>() => return Err(too_long()),
            Err(error) => return Err(sending.lost(format!("The firewall's reply broke off: {error}."))),
        };
        if body.len() > REPLY_VALUES && extent::values(&body) > REPLY_VALUES {
            return Err(sending.too_large(&format!("{REPLY_VALUES} values")));
        }
        Ok((head, body))
    }
}

fn refusal(mut error: ErrorBody, headers: &HeaderMap) -> Failure {
    error.code = text(headers, "firewall-error").map(Into::into).or(error.code);
    let wait = text(headers, RETRY_AFTER.as_str()).map(|seconds| format!("Wait {seconds} s."));
    let first_call = match text(headers, "firewall-first-call") {
        Some("running") => FirstCall::Running,
        Some("finished") => FirstCall::Finished,
        _ => FirstCall::Unknown,
    };
    Failure { first_call, ..Failure::from(error).adding(&wait.unwrap_or_default()) }
}

fn text<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name)?.to_str().ok()
}
