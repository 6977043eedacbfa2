//! How connections to Odoo are opened.

use std::time::Duration;

use anyhow::Context;
use hyper_rustls::{HttpsConnector, HttpsConnectorBuilder};
use hyper_util::client::legacy::connect::HttpConnector;
use url::Url;

const CONNECT_TIME: Duration = Duration::from_secs(10);

pub type Connector = HttpsConnector<HttpConnector>;

/// Connects over TCP, with TLS verified against the system's authorities when `upstream` is https.
pub fn connector(upstream: &Url) -> anyhow::Result<Connector> {
    let mut tcp = HttpConnector::new();
    tcp.enforce_http(false);
    tcp.set_nodelay(true);
    tcp.set_connect_timeout(Some(CONNECT_TIME));

    #[expect(deprecated, reason = "the other provider is aws-lc, which needs more than a C compiler to build")]
    let provider = rustls::crypto::ring::default_provider();
    let builder = if upstream.scheme() == "https" {
        HttpsConnectorBuilder::new()
            .with_provider_and_native_roots(provider)
            .context("no trusted certificate authorities were found; install the ca-certificates package")?
    } else {
        let unused_tls = rustls::ClientConfig::builder_with_provider(provider.into())
            .with_safe_default_protocol_versions()?
            .with_root_certificates(rustls::RootCertStore::empty())
            .with_no_client_auth();
        HttpsConnectorBuilder::new().with_tls_config(unused_tls)
    };
    Ok(builder.https_or_http().enable_http1().wrap_connector(tcp))
}
