//! What a client presents, and who that turns out to be.

use std::borrow::Cow;
use std::time::Instant;

use odoo_firewall_rules::Code;
use ring::digest::{Context, SHA256};
use secrecy::ExposeSecret;

use crate::odoo::{Credential, is_api_key, name_in_policy};
use crate::protocol::{Claim, Failure, Proof};

pub(super) const TOKEN_PREFIX: &str = "ofw_";

/// Stands for a proof in memory, without holding its secret.
pub(super) type ProofDigest = [u8; 32];

/// A caller that Odoo has confirmed.
#[derive(Debug)]
pub struct Identity {
    /// As Odoo spells it.
    pub login: String,
    /// A portal or public user. Anyone may be able to sign up as one, under any login that is free.
    pub is_external: bool,
    pub credential: Credential,
    /// The firewall token that the client holds in place of the credential.
    pub token: Option<TokenUse>,
    /// When the token or the session ends.
    pub(super) ends: Option<Instant>,
    pub(super) digest: ProofDigest,
}

#[derive(Debug)]
pub struct TokenUse {
    pub id: String,
    /// Without one, the login's own role applies.
    pub role: Option<String>,
}

impl Identity {
    pub fn name_in_policy(&self) -> Cow<'_, str> {
        name_in_policy(&self.login, self.credential.uid, self.is_external)
    }
}

impl Proof {
    pub(super) fn digest(&self) -> ProofDigest {
        let (kind, number, login) = match &self.claim {
            Claim::Bearer => (0, 0, ""),
            Claim::Session => (1, 0, ""),
            Claim::Uid(uid) => (2, *uid, ""),
            Claim::Login(login) => (3, login.len() as i64, login.as_str()),
        };
        let mut context = Context::new(&SHA256);
        for part in [&[kind][..], &number.to_le_bytes(), login.as_bytes(), self.secret.expose_secret().as_bytes()] {
            context.update(part);
        }
        let mut digest = ProofDigest::default();
        digest.copy_from_slice(context.finish().as_ref());
        digest
    }

    pub(super) fn is_token(&self) -> bool {
        self.secret.expose_secret().starts_with(TOKEN_PREFIX)
    }

    /// Whether the secret may be one that a person chose, and so one that could be guessed.
    pub(super) fn may_be_password(&self) -> bool {
        matches!(self.claim, Claim::Uid(_) | Claim::Login(_)) && !self.is_token() && !is_api_key(&self.secret)
    }
}

pub(super) fn unauthenticated(message: &str) -> Failure {
    Failure::refused(Code::Unauthenticated, message)
}
