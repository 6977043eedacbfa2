//! Sends calls to one database of one Odoo.

use std::net::IpAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use anyhow::{Context, anyhow, bail};
use arc_swap::ArcSwap;
use bytes::Bytes;
use http::header::{ACCEPT_LANGUAGE, AUTHORIZATION, CONTENT_TYPE, HOST, PROXY_AUTHORIZATION, USER_AGENT};
use http::uri::PathAndQuery;
use http::{HeaderName, HeaderValue, Method, Request, StatusCode, Uri};
use http_body_util::Full;
use odoo_firewall_net::outbound::{Proxy, Trust, proxy_login};
use odoo_firewall_rules::{Call, Style, Version};
use secrecy::{ExposeSecret, SecretString};
use serde::{Serialize, Serializer};
use serde_json::{Map, Value};
use url::Url;

use super::error::OdooError;
use super::login::Credential;
use super::release::Release;
use super::reply::Reply;
use super::stopwatch;
use super::transport::{TLS_FAILED, Transport};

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

    /// So have all portal users, since anyone may be able to sign up as several.
    pub fn external(address: IpAddr) -> Self {
        Self::user(-2, address)
    }
}

pub struct Odoo {
    settings: Settings,
    json_rpc: Uri,
    path_prefix: String,
    host: HeaderValue,
    database: HeaderValue,
    proxy_login: Option<HeaderValue>,
    transport: Transport,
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
        Ok(Self {
            path_prefix: settings.upstream.path().trim_end_matches('/').to_owned(),
            host: json_rpc.authority().context("the upstream URL has no host")?.as_str().parse()?,
            database: settings.database.parse().context("the database's name holds a control character")?,
            proxy_login: proxy_login(&settings.upstream, settings.proxy.as_ref()),
            transport: Transport::new(&settings)?,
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
    pub async fn call(&self, credential: &Credential, call: &Call, from: Sender) -> Result<Reply, OdooError> {
        let outcome = self.route(credential, call, from).await;
        let is_answering = match &outcome {
            Err(OdooError::Fault(fault)) => !fault.is_transient(),
            other => matches!(other, Ok(_) | Err(OdooError::RateLimited { .. })),
        };
        // Every thread reads this flag, so it is written only when it changes.
        if self.is_answering.load(Ordering::Relaxed) != is_answering {
            self.is_answering.store(is_answering, Ordering::Relaxed);
        }
        outcome
    }

    /// Odoo logs a warning for each call to `/jsonrpc`, and will remove it, so JSON-2 takes whatever it can.
    async fn route(&self, credential: &Credential, call: &Call, from: Sender) -> Result<Reply, OdooError> {
        let Call { model, method, args, kwargs, style } = call;
        if *style == Style::Named {
            return self.json2(&credential.secret, None, (model, method), kwargs, from).await;
        }
        if let Some(named) = credential.works_on_json2.then(|| call.named_arguments(self.version())).flatten() {
            let language = credential.language.as_ref();
            match self.json2(&credential.secret, language, (model, method), &Members(named), from).await {
                // An addon may have given the method's parameters other names.
                Err(OdooError::Fault(fault)) if fault.is_binding_error() => {}
                Err(OdooError::Fault(fault)) => return Err(OdooError::Fault(fault.into_json_rpc_form())),
                Ok(reply) if call.creates_one() => return Ok(reply.only_item()),
                other => return other,
            }
        }
        let secret = credential.secret.expose_secret();
        let arguments = (self.database(), credential.uid, secret, model, method, args, kwargs);
        self.service("object", "execute_kw", &arguments, from).await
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

    /// For a caller who found that an answer was not Odoo's, or that none came.
    pub fn doubt(&self) {
        self.is_answering.store(false, Ordering::Relaxed);
    }

    /// Whether Odoo answered the last call on a model.
    pub fn is_answering(&self) -> bool {
        self.is_answering.load(Ordering::Relaxed)
    }

    /// Whether Odoo is answering, and still takes connections. Finding out uses up no call.
    pub(super) async fn seems_up(&self) -> bool {
        self.is_answering() && self.transport.connects(self.json_rpc.clone()).await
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
        language: Option<&HeaderValue>,
        (model, method): (&str, &str),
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
        request.headers_mut().extend(language.map(|language| (ACCEPT_LANGUAGE, language.clone())));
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
        let outcome = self.transport.send(request, from.uid, read).await;
        stopwatch::add(started.elapsed());
        outcome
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
