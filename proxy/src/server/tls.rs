//! The listeners' certificate, which can be replaced while they run.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, anyhow, ensure};
use arc_swap::ArcSwap;
use pingora_core::listeners::tls::Acceptor;
use rustls::ServerConfig;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::server::{ClientHello, ResolvesServerCert};
use rustls::sign::CertifiedKey;

#[derive(Debug)]
pub struct Certificate {
    chain: PathBuf,
    key: PathBuf,
    current: ArcSwap<CertifiedKey>,
}

impl Certificate {
    pub fn load(chain: PathBuf, key: PathBuf) -> anyhow::Result<Self> {
        Ok(Self { current: ArcSwap::from_pointee(read(&chain, &key)?), chain, key })
    }

    pub fn acceptor(self: Arc<Self>) -> Result<Acceptor, rustls::Error> {
        let builder = ServerConfig::builder_with_provider(Arc::new(odoo_firewall_net::outbound::cryptography()));
        let configuration =
            builder.with_safe_default_protocol_versions()?.with_no_client_auth().with_cert_resolver(self);
        Ok(Acceptor::from_server_config(Arc::new(configuration)))
    }

    pub fn reload(&self) {
        match read(&self.chain, &self.key) {
            Ok(renewed) => {
                self.current.store(Arc::new(renewed));
                tracing::info!("the certificate was reloaded");
            }
            Err(error) => tracing::error!("the certificate was not reloaded, and the old one stays: {error:#}"),
        }
    }
}

impl ResolvesServerCert for Certificate {
    fn resolve(&self, _: ClientHello<'_>) -> Option<Arc<CertifiedKey>> {
        Some(self.current.load_full())
    }
}

/// The certificates in the PEM file that `flag` names.
pub fn certificates(flag: &str, path: &Path) -> anyhow::Result<Vec<CertificateDer<'static>>> {
    // The parser's errors quote the file, which may be a key.
    let found: Vec<_> = CertificateDer::pem_slice_iter(&pem(flag, path)?).collect::<Result<_, _>>().unwrap_or_default();
    ensure!(!found.is_empty(), "{} holds no certificate in PEM form; correct {flag}", path.display());
    Ok(found)
}

fn read(chain: &Path, key: &Path) -> anyhow::Result<CertifiedKey> {
    let certificates = certificates("--tls-cert", chain)?;
    let private = PrivateKeyDer::from_pem_slice(&pem("--tls-key", key)?)
        .map_err(|_| anyhow!("{} holds no unencrypted private key in PEM form; correct --tls-key", key.display()))?;
    CertifiedKey::from_der(certificates, private, &odoo_firewall_net::outbound::cryptography())
        .with_context(|| format!("--tls-key is not the key of the first certificate in {}", chain.display()))
}

fn pem(flag: &str, path: &Path) -> anyhow::Result<Vec<u8>> {
    let bytes = std::fs::read(path).with_context(|| format!("cannot read {}, which {flag} names", path.display()))?;
    Ok(bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes).to_vec())
}
