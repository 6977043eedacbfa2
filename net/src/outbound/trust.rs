//! Whose certificates are believed.

use std::error::Error;
use std::sync::Arc;

use anyhow::Context;
use hyper_rustls::ConfigBuilderExt;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::{CryptoProvider, WebPkiSupportedAlgorithms, verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::{ClientConfig, DigitallySignedStruct, RootCertStore, SignatureScheme};

#[derive(Clone, Debug)]
pub enum Trust {
    /// The system's authorities, or those in the file that `SSL_CERT_FILE` names.
    System,
    /// These authorities alone.
    Authorities(Vec<CertificateDer<'static>>),
    /// No check at all.
    Anyone,
}

impl Trust {
    pub(crate) fn configuration(self) -> anyhow::Result<ClientConfig> {
        let provider = Arc::new(cryptography());
        let algorithms = provider.signature_verification_algorithms;
        let builder = ClientConfig::builder_with_provider(provider).with_safe_default_protocol_versions()?;
        let builder = match self {
            Self::System => builder
                .with_native_roots()
                .context("no trusted certificate authorities were found; install the ca-certificates package")?,
            Self::Authorities(certificates) => {
                let mut roots = RootCertStore::empty();
                let added = certificates.into_iter().try_for_each(|certificate| roots.add(certificate));
                added.context("a certificate authority's certificate is not valid")?;
                builder.with_root_certificates(roots)
            }
            Self::Anyone => builder.dangerous().with_custom_certificate_verifier(Arc::new(AnyCertificate(algorithms))),
        };
        Ok(builder.with_no_client_auth())
    }
}

#[expect(deprecated, reason = "the other provider is aws-lc, which needs more than a C compiler to build")]
pub fn cryptography() -> CryptoProvider {
    rustls::crypto::ring::default_provider()
}

/// Whether a connection failed over TLS, which trying again does not mend.
pub fn is_tls_failure(error: &(dyn Error + 'static)) -> bool {
    // An I/O error's `source` skips the error that it wraps.
    let wrapped = error.downcast_ref::<std::io::Error>().and_then(std::io::Error::get_ref);
    error.is::<rustls::Error>()
        || wrapped.is_some_and(|inner| is_tls_failure(inner))
        || error.source().is_some_and(is_tls_failure)
}

#[derive(Debug)]
struct AnyCertificate(WebPkiSupportedAlgorithms);

impl ServerCertVerifier for AnyCertificate {
    fn verify_server_cert(
        &self,
        _: &CertificateDer<'_>,
        _: &[CertificateDer<'_>],
        _: &ServerName<'_>,
        _: &[u8],
        _: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        verify_tls12_signature(message, certificate, signature, &self.0)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        verify_tls13_signature(message, certificate, signature, &self.0)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.0.supported_schemes()
    }
}
