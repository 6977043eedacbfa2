//! The way to a server: straight there, or through an HTTP proxy.

use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;

use anyhow::{anyhow, ensure};
use futures_util::future::BoxFuture;
use http::{HeaderValue, Uri};
use hyper::rt::{Read, ReadBufCursor, Write};
use hyper_util::client::legacy::connect::proxy::Tunnel;
use hyper_util::client::legacy::connect::{Connected, Connection, HttpConnector};
pub use hyper_util::client::proxy::matcher::Intercept as Proxy;
use hyper_util::client::proxy::matcher::Matcher;
use hyper_util::rt::TokioIo;
use tokio::net::TcpStream;
use tower_service::Service;
use url::Url;

/// The proxy for `url`, unless `proxy` is empty or `no_proxy` lists the host. Errors never repeat a password.
pub fn proxy_for(url: &Url, proxy: &str, no_proxy: &str) -> anyhow::Result<Option<Proxy>> {
    const EXPECTED: &str = "a proxy's address looks like http://proxy.example.com:3128";
    let matcher = Matcher::builder().all(proxy).no(no_proxy).build_strict().map_err(|_| anyhow!(EXPECTED))?;
    let proxy = matcher.intercept(&url.as_str().parse()?);
    ensure!(proxy.iter().all(|proxy| proxy.uri().scheme_str() == Some("http")), EXPECTED);
    Ok(proxy)
}

/// The `Proxy-Authorization` of each request to `url`. A tunnel carries its own, which the server must not see.
pub fn proxy_login(url: &Url, proxy: Option<&Proxy>) -> Option<HeaderValue> {
    proxy.filter(|_| url.scheme() == "http")?.basic_auth().cloned()
}

#[derive(Clone)]
pub struct Route {
    tcp: HttpConnector,
    proxy: Option<Proxy>,
}

impl Route {
    pub(crate) fn new(proxy: Option<Proxy>, timeout: Duration) -> Self {
        let mut tcp = HttpConnector::new();
        tcp.enforce_http(false);
        tcp.set_nodelay(true);
        tcp.set_connect_timeout(Some(timeout));
        Self { tcp, proxy }
    }
}

impl Service<Uri> for Route {
    type Response = Stream;
    type Error = Box<dyn std::error::Error + Send + Sync>;
    type Future = BoxFuture<'static, Result<Stream, Self::Error>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), Self::Error>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, target: Uri) -> Self::Future {
        let Self { mut tcp, proxy } = self.clone();
        Box::pin(async move {
            Ok(match proxy {
                None => Stream { io: tcp.call(target).await?, to_proxy: false },
                // Proxies commonly allow tunnels only for TLS, and want plain requests addressed to themselves.
                Some(proxy) if target.scheme_str() == Some("http") => {
                    Stream { io: tcp.call(proxy.uri().clone()).await?, to_proxy: true }
                }
                Some(proxy) => {
                    let mut tunnel = Tunnel::new(proxy.uri().clone(), tcp);
                    if let Some(authorization) = proxy.basic_auth() {
                        tunnel = tunnel.with_auth(authorization.clone());
                    }
                    Stream { io: tunnel.call(target).await?, to_proxy: false }
                }
            })
        })
    }
}

pub struct Stream {
    io: TokioIo<TcpStream>,
    to_proxy: bool,
}

impl Connection for Stream {
    fn connected(&self) -> Connected {
        Connected::new().proxy(self.to_proxy)
    }
}

impl Read for Stream {
    fn poll_read(mut self: Pin<&mut Self>, cx: &mut Context<'_>, into: ReadBufCursor<'_>) -> Poll<std::io::Result<()>> {
        Pin::new(&mut self.io).poll_read(cx, into)
    }
}

impl Write for Stream {
    fn poll_write(mut self: Pin<&mut Self>, cx: &mut Context<'_>, bytes: &[u8]) -> Poll<std::io::Result<usize>> {
        Pin::new(&mut self.io).poll_write(cx, bytes)
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<std::io::Result<()>> {
        Pin::new(&mut self.io).poll_flush(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<std::io::Result<()>> {
        Pin::new(&mut self.io).poll_shutdown(cx)
    }

    fn is_write_vectored(&self) -> bool {
        self.io.is_write_vectored()
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        slices: &[std::io::IoSlice<'_>],
    ) -> Poll<std::io::Result<usize>> {
        Pin::new(&mut self.io).poll_write_vectored(cx, slices)
    }
}
