//! Carries one HTTP request to Odoo, within its sender's share of the calls, the rate and the memory.

use std::error::Error;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use bytes::Bytes;
use http::header::RETRY_AFTER;
use http::{Request, StatusCode, Uri};
use http_body_util::{BodyExt, Full};
use hyper::body::Body;
use hyper_util::client::legacy::Client;
use hyper_util::rt::{TokioExecutor, TokioTimer};
use odoo_firewall_net::MIB;
use odoo_firewall_net::fairness::{ClientLeft, Pressure, Shares, Turn, Turns, unless_client_leaves};
use odoo_firewall_net::memory::{BodyBuffer, MemoryBudget, OverLimit};
use odoo_firewall_net::outbound::{Connector, connector, is_tls_failure};
use tokio::time::{sleep, timeout};
use tower_service::Service;

use super::client::Settings;
use super::error::OdooError;
use super::pace::{LONGEST_QUEUE, RateLimit};
use super::reply::Reply;

/// Shorter than any usual web server's keep-alive time: a write sent as the server closes has an unknown outcome.
const IDLE_TIME: Duration = Duration::from_secs(2);
const CONNECT_TIME: Duration = Duration::from_secs(10);
const LONGEST_WAIT_FOR_A_TURN: Duration = Duration::from_secs(30);
const SHORTEST_GATEWAY_TIMEOUT: Duration = Duration::from_secs(4);
const POOLS: usize = 64;
/// A connection keeps the largest buffer that it has needed.
const READ_BUFFER: usize = 256 * 1024;

pub(super) const TLS_FAILED: &str = "TLS with Odoo failed";

pub(super) struct Transport {
    connector: Connector,
    /// One pool for each thread, so that a call never wakes another thread to use its connection.
    pools: [OnceLock<Client<Connector, Full<Bytes>>>; POOLS],
    turns: Turns,
    rate: Option<RateLimit>,
    /// A user has one place in the queue for the rate, so users take turns.
    rate_places: Shares,
    memory: MemoryBudget,
    timeout: Duration,
    max_calls: usize,
    max_reply_bytes: usize,
}

impl Transport {
    pub fn new(settings: &Settings) -> anyhow::Result<Self> {
        // Shorter than a call's own time, so that a connection never made is not taken for a lost reply.
        let connect_time = CONNECT_TIME.min(settings.timeout / 2);
        Ok(Self {
            connector: connector(&settings.upstream, settings.trust.clone(), settings.proxy.clone(), connect_time)?,
            pools: [const { OnceLock::new() }; POOLS],
            turns: Turns::new(settings.max_calls),
            rate: settings.max_rate.map(|rate| RateLimit::new(rate, Instant::now())),
            rate_places: Shares::new(1),
            memory: MemoryBudget::new(settings.reply_bytes_in_flight, Pressure::default()),
            timeout: settings.timeout,
            max_calls: settings.max_calls,
            max_reply_bytes: settings.max_reply_bytes,
        })
    }

    pub async fn connects(&self, uri: Uri) -> bool {
        self.connector.clone().call(uri).await.is_ok()
    }

    pub async fn send(
        &self,
        request: Request<Full<Bytes>>,
        uid: i64,
        read: fn(StatusCode, Bytes) -> Result<Reply, OdooError>,
    ) -> Result<Reply, OdooError> {
        let left = |left: ClientLeft| OdooError::NotSent(left.to_string());
        if let Some(rate) = &self.rate {
            Box::pin(unless_client_leaves(self.wait_for_rate(rate, uid))).await.map_err(left)??;
        }
        let waiting = unless_client_leaves(self.turns.take(uid));
        let turn = timeout(LONGEST_WAIT_FOR_A_TURN.min(self.timeout / 2), waiting).await.unwrap_or(Ok(None));
        let turn = turn.map_err(left)?.ok_or_else(|| {
            let calls = self.max_calls;
            OdooError::NotSent(format!("Odoo is busy with this login's share of {calls} calls (--upstream-calls)"))
        })?;
        let sent = Instant::now();
        let answer = timeout(self.timeout, self.round_trip(request, uid, turn)).await;
        let (status, body) = answer.unwrap_or(Err(OdooError::TimedOut(self.timeout)))?;
        read(status, body).map_err(|error| match error {
            OdooError::Foreign(status) if !error.is_unsent() && sent.elapsed() >= SHORTEST_GATEWAY_TIMEOUT => {
                OdooError::GivenUp(status)
            }
            other => other,
        })
    }

    async fn wait_for_rate(&self, rate: &RateLimit, uid: i64) -> Result<(), OdooError> {
        let cause = "More calls wait for Odoo than --upstream-rate lets through";
        let refused = |retry_after| OdooError::RateLimited { cause, retry_after };
        let _place =
            timeout(LONGEST_QUEUE, self.rate_places.of(uid).acquire_owned()).await.map_err(|_| refused(None))?;
        let wait = rate.reserve(Instant::now()).map_err(|wait| refused(Some(wait)))?;
        if !wait.is_zero() {
            sleep(wait).await;
        }
        Ok(())
    }

    async fn round_trip(
        &self,
        request: Request<Full<Bytes>>,
        uid: i64,
        turn: Turn,
    ) -> Result<(StatusCode, Bytes), OdooError> {
        let limit = self.max_reply_bytes;
        let too_large = |OverLimit| {
            let size = limit / MIB;
            OdooError::Unknown(format!(
                "Odoo's reply is over {size} MiB (--max-reply-mib); ask for fewer rows or fields"
            ))
        };
        let response = self.pool()?.request(request).await.map_err(|error| match error.is_connect() {
            true if is_tls_failure(&error) => OdooError::NotSent(format!("{TLS_FAILED}: {}", root_cause(&error))),
            true => OdooError::NotSent(format!("Odoo cannot be reached: {}", root_cause(&error))),
            false => connection_lost(&error),
        })?;
        // Kept while waiting for memory, a turn could block the very calls that would free some.
        drop(turn);
        let (head, mut body) = response.into_parts();
        if head.status == StatusCode::TOO_MANY_REQUESTS {
            let seconds = head.headers.get(RETRY_AFTER).and_then(|value| value.to_str().ok()?.trim().parse().ok());
            let retry_after = seconds.map(|seconds: u16| Duration::from_secs(seconds.into()));
            return Err(OdooError::RateLimited { cause: "Odoo's host is limiting the rate of calls", retry_after });
        }
        let announced = body.size_hint().exact().map(|length| usize::try_from(length).unwrap_or(usize::MAX));
        let mut buffer = BodyBuffer::new(&self.memory, limit, announced).map_err(too_large)?;
        buffer.expect_reply_for(uid).await;
        while let Some(frame) = body.frame().await {
            if let Ok(chunk) = frame.map_err(|error| connection_lost(&error))?.into_data() {
                buffer.push(chunk).await.map_err(too_large)?;
            }
        }
        Ok((head.status, buffer.finish()))
    }

    /// The pool retries only a request of which it wrote no byte.
    fn pool(&self) -> Result<&Client<Connector, Full<Bytes>>, OdooError> {
        static THREADS: AtomicUsize = AtomicUsize::new(0);
        thread_local!(static SLOT: usize = THREADS.fetch_add(1, Ordering::Relaxed) % POOLS);
        let slot = self
            .pools
            .get(SLOT.with(|slot| *slot))
            .ok_or_else(|| OdooError::NotSent("There is no connection pool".into()))?;
        Ok(slot.get_or_init(|| {
            Client::builder(TokioExecutor::new())
                .pool_idle_timeout(IDLE_TIME)
                .http1_max_buf_size(READ_BUFFER)
                .pool_timer(TokioTimer::new())
                .build(self.connector.clone())
        }))
    }
}

fn connection_lost(error: &(dyn Error + 'static)) -> OdooError {
    OdooError::Unknown(format!("The connection to Odoo was lost: {}", root_cause(error)))
}

fn root_cause<'a>(error: &'a (dyn Error + 'static)) -> &'a (dyn Error + 'static) {
    error.source().map_or(error, root_cause)
}
