//! A caller's `Authorization` header. The frontend only passes it on.

use base64::prelude::{BASE64_STANDARD, Engine};
use http::HeaderValue;
use ring::digest::{SHA256, digest};

/// Stands for one set of credentials in caches and sessions, without revealing them.
pub type Fingerprint = [u8; 32];

#[derive(Clone)]
pub struct Credentials {
    header: HeaderValue,
    pub fingerprint: Fingerprint,
}

impl Credentials {
    pub fn from_header(mut header: HeaderValue) -> Option<Self> {
        header.set_sensitive(true);
        let fingerprint = digest(&SHA256, header.as_bytes()).as_ref().try_into().ok()?;
        Some(Self { header, fingerprint })
    }

    pub fn bearer(key: &str) -> Option<Self> {
        Self::from_header(format!("Bearer {key}").try_into().ok()?)
    }

    pub fn basic(login: &str, secret: &str) -> Option<Self> {
        Self::from_header(format!("Basic {}", BASE64_STANDARD.encode(format!("{login}:{secret}"))).try_into().ok()?)
    }

    pub(super) fn header(&self) -> HeaderValue {
        self.header.clone()
    }
}
