//! Opens outgoing HTTP connections: direct or through a proxy, plain or with TLS.

mod route;
mod trust;

use std::time::Duration;

use hyper_rustls::HttpsConnector;
use url::Url;

use self::route::Route;
pub use self::route::{Proxy, proxy_for, proxy_login};
pub use self::trust::{Trust, cryptography, is_tls_failure};

pub type Connector = HttpsConnector<Route>;

/// A connector for a hyper client that calls `url`.
pub fn connector(url: &Url, trust: Trust, proxy: Option<Proxy>, timeout: Duration) -> anyhow::Result<Connector> {
    // Reading the system's authorities would cost more than the rest of start-up.
    let trust = if url.scheme() == "https" { trust } else { Trust::Authorities(Vec::new()) };
    Ok((Route::new(proxy, timeout), trust.configuration()?).into())
}
