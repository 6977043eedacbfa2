//! Authenticated encryption of a short secret, as text.

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use ring::aead::{Aad, CHACHA20_POLY1305, LessSafeKey, NONCE_LEN, Nonce, UnboundKey};
use ring::hkdf::{HKDF_SHA256, Salt};
use ring::rand::{SecureRandom, SystemRandom};

#[derive(Debug, thiserror::Error)]
#[error("the system's cryptography failed")]
pub struct CryptoError;

impl From<ring::error::Unspecified> for CryptoError {
    fn from(_: ring::error::Unspecified) -> Self {
        Self
    }
}

pub(super) struct Seal(LessSafeKey);

impl Seal {
    /// `material` must be random: it is not stretched as a password would have to be.
    pub(super) fn derive(purpose: &str, material: &[u8]) -> Result<Self, CryptoError> {
        let secret = Salt::new(HKDF_SHA256, purpose.as_bytes()).extract(material);
        Ok(Self(LessSafeKey::new(UnboundKey::from(secret.expand(&[], &CHACHA20_POLY1305)?))))
    }

    /// The result opens only together with the same `binding`.
    pub(super) fn close(&self, binding: &str, plain: &str) -> Result<String, CryptoError> {
        let nonce = random::<NONCE_LEN>()?;
        let mut sealed = plain.as_bytes().to_vec();
        self.0.seal_in_place_append_tag(Nonce::assume_unique_for_key(nonce), Aad::from(binding), &mut sealed)?;
        Ok(BASE64_URL_SAFE_NO_PAD.encode([&nonce[..], &sealed].concat()))
    }

    pub(super) fn open(&self, binding: &str, sealed: &str) -> Option<String> {
        let mut bytes = BASE64_URL_SAFE_NO_PAD.decode(sealed).ok()?;
        let (nonce, rest) = bytes.split_first_chunk_mut()?;
        let plain = self.0.open_in_place(Nonce::assume_unique_for_key(*nonce), Aad::from(binding), rest).ok()?;
        String::from_utf8(plain.to_vec()).ok()
    }
}

pub(super) fn random<const LENGTH: usize>() -> Result<[u8; LENGTH], CryptoError> {
    let mut bytes = [0; LENGTH];
    SystemRandom::new().fill(&mut bytes)?;
    Ok(bytes)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sealed_text_opens_only_with_its_key_and_its_binding() {
        let seal = Seal::derive("test", b"one").unwrap();
        let sealed = seal.close("uid 7", "the key").unwrap();
        assert_eq!(seal.open("uid 7", &sealed).as_deref(), Some("the key"));
        assert_eq!(seal.open("uid 2", &sealed), None);
        assert_eq!(seal.open("uid 7", &sealed[4..]), None);
        assert_eq!(Seal::derive("test", b"two").unwrap().open("uid 7", &sealed), None);
    }
}
