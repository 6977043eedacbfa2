//! Hashes and random names, as hexadecimal text.

use ring::rand::{SecureRandom, SystemRandom};
use ring::{digest, hmac};

use crate::{Error, Result};

/// SHA-256 of the parts, or their HMAC under a key. Each part follows its length, so no two lists hash alike.
pub fn hash(key: Option<&hmac::Key>, parts: &[&[u8]]) -> String {
    let feed = |update: &mut dyn FnMut(&[u8])| {
        for part in parts {
            update(&(part.len() as u64).to_be_bytes());
            update(part);
        }
    };
    if let Some(key) = key {
        let mut context = hmac::Context::with_key(key);
        feed(&mut |bytes| context.update(bytes));
        hex::encode(context.sign())
    } else {
        let mut context = digest::Context::new(&digest::SHA256);
        feed(&mut |bytes| context.update(bytes));
        hex::encode(context.finish())
    }
}

pub fn key(secret: &[u8]) -> hmac::Key {
    hmac::Key::new(hmac::HMAC_SHA256, secret)
}

pub fn random<const BYTES: usize>() -> Result<String> {
    let mut bytes = [0; BYTES];
    SystemRandom::new().fill(&mut bytes).map_err(|_| Error::NoRandomness)?;
    Ok(hex::encode(bytes))
}
