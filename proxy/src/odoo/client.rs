//! Sends calls to one database of one Odoo.

use std::error::Error;
use std::net::IpAddr;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use anyhow::{Context, anyhow, bail};
use arc_swap::ArcSwap;
use bytes::Bytes;
use http::header::{AUTHORIZATION, CONTENT_TYPE, HOST, PROXY_AUTHORIZATION, RETRY_AFTER, USER_AGENT};
use http::uri::PathAndQuery;
use http::{HeaderName, HeaderValue, Method, Request, StatusCode, Uri};
use http_body_util::{BodyExt, Full};
use hyper::body::Body;
use hyper_util::client::legacy::Client;
use hyper_util::rt::{TokioExecutor, TokioTimer};
use odoo_firewall_outbound::{Connector, Proxy, Trust, connector, is_tls_failure, proxy_login};
use odoo_firewall_rules::{Call, Style, Version};
use secrecy::{ExposeSecret, SecretString};
use serde::{Serialize, Serializer};
use serde_json::{Map, Value};
use tokio::time::{sleep, timeout as within};
use tower_service::Service;
use url::Url;

use super::error::OdooError;
use super::login::Credential;
use super::pace::RateLimit;
use super::release::Release;
use super::reply::Reply;
use super::stopwatch;
use crate::fairness::{ClientLeft, Pressure, Turn, Turns, unless_client_leaves};
use crate::limits::MIB;
use crate::memory::{BodyBuffer, MemoryBudget, OverLimit};

/// Shorter than any usual web server's keep-alive time: a write sent as the server closes has an unknown outcome.
const IDLE_TIME: Duration = Duration::from_secs(2);
const CONNECT_TIME: Duration = Duration::from_secs(10);
const LONGEST_WAIT_FOR_A_TURN: Duration = Duration::from_secs(30);
const POOLS: usize = 64;
/// A connection keeps the largest buffer that it has needed.
const READ_BUFFER: usize = 256 * 1024;

const TLS_FAILED: &str = "TLS with Odoo failed";

const DATABASE: HeaderName = HeaderName::from_static("x-odoo-database");
const FORWARDED_FOR: HeaderName = HeaderName::from_static("x-forwarded-for");
const FORWARDED_HOST: HeaderName = HeaderName::from_static("x-forwarded-host");

#[derive(Clone, Debug)]
pub struct Settings {
    pub upstream: Url,
    pub database: String,
    pub trust: Trust,
    pub proxy: Option<Proxy>,
    pub timeout: Duration,
    /// How many calls may wait for Odoo at one time.
    pub max_calls: usize,
    /// How many calls may go to Odoo in a second.
    pub max_rate: Option<f64>,
    /// A version to serve although the shipped data does not cover it.
    pub accepted_version: Option<Version>,
    pub max_reply_bytes: usize,
    /// The cap on all large replies held at one time.
    pub reply_bytes_in_flight: usize,
}

/// On whose behalf a call goes to Odoo.
#[derive(Clone, Copy)]
pub struct Sender {
    /// Whose share of the calls and of the memory it takes.
    uid: i64,
    address: Option<IpAddr>,
}

impl Sender {
    pub const FIREWALL: Self = Self { uid: 0, address: None };

    pub fn user(uid: i64, address: IpAddr) -> Self {
        Self { uid, address: Some(address) }
    }

    /// All clients whose credentials are being confirmed have one share.
    pub fn unconfirmed(address: IpAddr) -> Self {
        Self::user(-1, address)
    }
}

pub struct Odoo {
    settings: Settings,
    json_rpc: Uri,
    path_prefix: String,
    host: HeaderValue,
    database: HeaderValue,
    proxy_login: Option<HeaderValue>,
    connector: Connector,
    /// One pool for each thread, so that a call never wakes another thread to use its connection.
    pools: [OnceLock<Client<Connector, Full<Bytes>>>; POOLS],
    turns: Turns,
    rate: Option<RateLimit>,
    memory: MemoryBudget,
    release: ArcSwap<Release>,
    is_answering: AtomicBool,
}

/// A call whose arguments bind as on `execute_kw`. `args` is a JSON array and `kwargs` a JSON object.
pub fn positional(model: &str, method: &str, args: Value, kwargs: Value) -> Call {
    let args = if let Value::Array(args) = args { args } else { Vec::new() };
    let kwargs = if let Value::Object(kwargs) = kwargs { kwargs } else { Map::new() };
    Call { model: model.to_owned(), method: method.to_owned(), args, kwargs, style: Style::Positional }
}

impl Odoo {
    pub fn new(settings: Settings) -> anyhow::Result<Self> {
        let base = settings.upstream.as_str().trim_end_matches('/');
        let json_rpc: Uri = format!("{base}/jsonrpc").parse().context("the upstream URL is not usable")?;
        // Shorter than a call's own time, so that a connection never made is not taken for a lost reply.
        let connect_time = CONNECT_TIME.min(settings.timeout / 2);
        Ok(Self {
            path_prefix: settings.upstream.path().trim_end_matches('/').to_owned(),
            host: json_rpc.authority().context("the upstream URL has no host")?.as_str().parse()?,
            database: settings.database.parse().context("the database's name holds a control character")?,
            proxy_login: proxy_login(&settings.upstream, settings.proxy.as_ref()),
            connector: connector(&settings.upstream, settings.trust.clone(), settings.proxy.clone(), connect_time)?,
            pools: [const { OnceLock::new() }; POOLS],
            turns: Turns::new(settings.max_calls),
            memory: MemoryBudget::new(settings.reply_bytes_in_flight, Pressure::default()),
            rate: settings.max_rate.map(|rate| RateLimit::new(rate, Instant::now())),
            release: ArcSwap::from_pointee(Release { version: Version::NEWEST, reply: Value::Null }),
            is_answering: AtomicBool::new(false),
            json_rpc,
            settings,
        })
    }

    pub fn upstream(&self) -> &Url {
        &self.settings.upstream
    }

    pub fn timeout(&self) -> Duration {
        self.settings.timeout
    }

    pub fn database(&self) -> &str {
        &self.settings.database
    }

    /// What Odoo said when it was last asked.
    pub fn release(&self) -> Arc<Release> {
        self.release.load_full()
    }

    pub fn version(&self) -> Version {
        self.release.load().version
    }

    pub fn require_known_version(&self) -> anyhow::Result<()> {
        self.release.load().require_known(self.settings.accepted_version)
    }

    /// Runs `call` as the owner of `credential`, on behalf of `from`.
    ///
    /// Odoo logs a warning for each call to `/jsonrpc`, and will remove it, so JSON-2 takes whatever it can.
    pub async fn call(&self, credential: &Credential, call: &Call, from: Sender) -> Result<Reply, OdooError> {
        let Call { model, method, args, kwargs, style } = call;
        if *style == Style::Named {
            return self.json2(&credential.secret, model, method, kwargs, from).await;
        }
        let mut unbound = None;
        if let Some(named) = credential.works_on_json2.then(|| call.named_arguments(self.version())).flatten() {
            match self.json2(&credential.secret, model, method, &Members(named), from).await {
                // An addon may have given the method's parameters other names.
                Err(OdooError::Fault(fault)) if fault.is_binding_error() => unbound = Some(OdooError::Fault(fault)),
                Err(OdooError::Fault(fault)) => return Err(OdooError::Fault(fault.into_json_rpc_form())),
                Ok(reply) if call.creates_one() => return Ok(reply.only_item()),
                other => return other,
            }
        }
        let secret = credential.secret.expose_secret();
        let arguments = (self.database(), credential.uid, secret, model, method, args, kwargs);
        let outcome = self.service("object", "execute_kw", &arguments, from).await;
        outcome.map_err(|error| unbound.filter(|_| error.is_missing_route()).unwrap_or(error))
    }

    /// Asks Odoo which version it is. The error's cause is an [`OdooError`] only if waiting may help.
    pub async fn ask_version(&self) -> anyhow::Result<Version> {
        let no_odoo = format!("no Odoo answers at {}; check --upstream", self.upstream());
        let reply = match self.version_reply().await.and_then(|reply| reply.parse()) {
            Ok(reply) => reply,
            Err(OdooError::NotSent(cause)) if cause.starts_with(TLS_FAILED) => {
                return Err(anyhow!("{cause}; check --upstream, and give a private authority with --upstream-ca"));
            }
            Err(error @ OdooError::RateLimited { .. }) => return Err(error.into()),
            Err(error @ OdooError::Foreign(status)) if !status.is_server_error() => bail!("{no_odoo}: {error}"),
            Err(error) => return Err(error).context(no_odoo),
        };
        let release = Release::from_reply(reply).context(no_odoo)?;
        let version = release.version;
        self.release.store(Arc::new(release));
        Ok(version)
    }

    /// Both routes give the same answer. A web server in front may let only one of them through.
    async fn version_reply(&self) -> Result<Reply, OdooError> {
        if self.version() >= Version::FIRST_WITH_JSON2 {
            match self.web("/web/webclient/version_info").await {
                Err(OdooError::Foreign(status)) if !status.is_server_error() => {}
                other => return other,
            }
        }
        self.service("common", "version", &[(); 0], Sender::FIREWALL).await
    }

    /// Whether Odoo is up. While it has been answering, a connection is proof enough, and uses up no call.
    pub async fn probe(&self) -> anyhow::Result<()> {
        let connects = async || self.connector.clone().call(self.json_rpc.clone()).await.is_ok();
        if self.is_answering.load(Ordering::Relaxed) && connects().await {
            return Ok(());
        }
        match self.ask_version().await {
            Err(error) if !matches!(error.downcast_ref(), Some(OdooError::RateLimited { .. })) => Err(error),
            _ => Ok(()),
        }
    }

    /// Calls a route of Odoo's web client that needs no login and takes no arguments.
    pub async fn web(&self, path: &str) -> Result<Reply, OdooError> {
        self.json_rpc(self.uri(&[path])?, &Map::new(), Sender::FIREWALL).await
    }

    /// Calls a method of one of Odoo's RPC services. `arguments` serialises as a list.
    pub(super) async fn service(
        &self,
        service: &str,
        method: &str,
        arguments: &impl Serialize,
        from: Sender,
    ) -> Result<Reply, OdooError> {
        #[derive(Serialize)]
        struct Params<'a, A> {
            service: &'a str,
            method: &'a str,
            args: A,
        }
        self.json_rpc(self.json_rpc.clone(), &Params { service, method, args: arguments }, from).await
    }

    async fn json_rpc(&self, uri: Uri, params: &impl Serialize, from: Sender) -> Result<Reply, OdooError> {
        let mut body = Vec::with_capacity(512);
        body.extend_from_slice(br#"{"jsonrpc":"2.0","method":"call","id":1,"params":"#);
        serde_json::to_writer(&mut body, params).map_err(not_sent)?;
        body.push(b'}');
        self.send(self.request(uri, body, from)?, from, Reply::from_json_rpc).await
    }

    /// Calls `/json/2`, where the API key alone says who calls.
    pub(super) async fn json2(
        &self,
        key: &SecretString,
        model: &str,
        method: &str,
        arguments: &impl Serialize,
        from: Sender,
    ) -> Result<Reply, OdooError> {
        let is_name = |name: &str| name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"._".contains(&byte));
        if !is_name(model) || !is_name(method) {
            return Err(OdooError::NotSent("The model or method has a name that a URL cannot carry".into()));
        }
        let mut body = Vec::with_capacity(512);
        serde_json::to_writer(&mut body, arguments).map_err(not_sent)?;
        let mut request = self.request(self.uri(&["/json/2/", model, "/", method])?, body, from)?;
        request.headers_mut().insert(AUTHORIZATION, bearer(key)?);
        self.send(request, from, Reply::from_json2).await
    }

    /// Fetches a JSON document that Odoo serves to the holder of an API key.
    pub async fn document(&self, key: &SecretString, path: &str, from: Sender) -> Result<Reply, OdooError> {
        let mut request = self.request(self.uri(&[path])?, Vec::new(), from)?;
        *request.method_mut() = Method::GET;
        request.headers_mut().insert(AUTHORIZATION, bearer(key)?);
        self.send(request, from, Reply::from_json2).await
    }

    fn uri(&self, pieces: &[&str]) -> Result<Uri, OdooError> {
        let mut path = String::with_capacity(96);
        path.push_str(&self.path_prefix);
        path.extend(pieces.iter().copied());
        let mut parts = self.json_rpc.clone().into_parts();
        parts.path_and_query = Some(PathAndQuery::try_from(path).map_err(not_sent)?);
        Uri::from_parts(parts).map_err(not_sent)
    }

    fn request(&self, uri: Uri, body: Vec<u8>, from: Sender) -> Result<Request<Full<Bytes>>, OdooError> {
        let mut request = Request::new(Full::from(body));
        *request.method_mut() = Method::POST;
        *request.uri_mut() = uri;
        let headers = request.headers_mut();
        headers.reserve(8);
        headers.insert(HOST, self.host.clone());
        headers.insert(USER_AGENT, HeaderValue::from_static("odoo-firewall"));
        headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
        headers.insert(DATABASE, self.database.clone());
        if let Some(login) = &self.proxy_login {
            headers.insert(PROXY_AUTHORIZATION, login.clone());
        }
        if let Some(address) = from.address {
            headers.insert(FORWARDED_FOR, address.to_string().try_into().map_err(not_sent)?);
            // In proxy mode, Odoo reads the client's address only when this header is there too.
            headers.insert(FORWARDED_HOST, self.host.clone());
        }
        Ok(request)
    }

    async fn send(
        &self,
        request: Request<Full<Bytes>>,
        from: Sender,
        read: fn(StatusCode, Bytes) -> Result<Reply, OdooError>,
    ) -> Result<Reply, OdooError> {
        let started = Instant::now();
        let outcome = self.send_in_turn(request, from.uid).await.and_then(|(status, body)| read(status, body));
        stopwatch::add(started.elapsed());
        let is_answering = matches!(outcome, Ok(_) | Err(OdooError::Fault(_) | OdooError::RateLimited { .. }));
        // Every thread reads this flag, so it is written only when it changes.
        if self.is_answering.load(Ordering::Relaxed) != is_answering {
            self.is_answering.store(is_answering, Ordering::Relaxed);
        }
        outcome
    }

    async fn send_in_turn(&self, request: Request<Full<Bytes>>, uid: i64) -> Result<(StatusCode, Bytes), OdooError> {
        let Settings { timeout, max_calls, .. } = &self.settings;
        let left = |left: ClientLeft| OdooError::NotSent(left.to_string());
        let waiting = unless_client_leaves(self.turns.take(uid));
        let turn = within(LONGEST_WAIT_FOR_A_TURN.min(*timeout / 2), waiting).await.unwrap_or(Ok(None));
        let turn = turn.map_err(left)?.ok_or_else(|| {
            OdooError::NotSent(format!("Odoo is busy with this login's share of {max_calls} calls (--upstream-calls)"))
        })?;
        if let Some(rate) = &self.rate {
            let cause = "More calls wait for Odoo than --upstream-rate lets through";
            let wait = rate.reserve(Instant::now());
            let wait = wait.map_err(|wait| OdooError::RateLimited { cause, retry_after: Some(wait) })?;
            if !wait.is_zero() {
                unless_client_leaves(sleep(wait)).await.map_err(left)?;
            }
        }
        within(*timeout, self.round_trip(request, uid, turn)).await.unwrap_or(Err(OdooError::TimedOut(*timeout)))
    }

    async fn round_trip(
        &self,
        request: Request<Full<Bytes>>,
        uid: i64,
        turn: Turn,
    ) -> Result<(StatusCode, Bytes), OdooError> {
        let limit = self.settings.max_reply_bytes;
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
        let slot = self.pools.get(SLOT.with(|slot| *slot)).ok_or_else(|| not_sent("no connection pool"))?;
        Ok(slot.get_or_init(|| {
            Client::builder(TokioExecutor::new())
                .pool_idle_timeout(IDLE_TIME)
                .http1_max_buf_size(READ_BUFFER)
                .pool_timer(TokioTimer::new())
                .build(self.connector.clone())
        }))
    }
}

/// Serialises as an object, without a copy of the values.
struct Members<'a>(Vec<(&'a str, &'a Value)>);

impl Serialize for Members<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.0.iter().copied())
    }
}

fn bearer(key: &SecretString) -> Result<HeaderValue, OdooError> {
    let mut value = HeaderValue::try_from(["Bearer ", key.expose_secret()].concat()).map_err(not_sent)?;
    value.set_sensitive(true);
    Ok(value)
}

fn not_sent(error: impl std::fmt::Display) -> OdooError {
    OdooError::NotSent(format!("The request to Odoo could not be built: {error}"))
}

fn connection_lost(error: &(dyn Error + 'static)) -> OdooError {
    OdooError::Unknown(format!("The connection to Odoo was lost: {}", root_cause(error)))
}

fn root_cause<'a>(error: &'a (dyn Error + 'static)) -> &'a (dyn Error + 'static) {
    error.source().map_or(error, root_cause)
}
