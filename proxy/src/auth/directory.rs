//! Turns proofs into identities, and remembers them briefly so that a usual call costs Odoo nothing more.

use std::net::IpAddr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use chrono::{DateTime, Utc};
use moka::future::Cache;
use odoo_firewall_net::fairness::whoever_waits;
use odoo_firewall_rules::{Code, Version, fold_login};
use odoo_firewall_store::{Store, Token};
use secrecy::SecretString;
use tokio::sync::Semaphore;

use super::confirm::{rejected, unshared_login};
use super::proof::{Identity, ProofDigest, TokenUse, unauthenticated};
use super::session::Sessions;
use super::throttle::Throttle;
use super::token::Tokens;
use crate::odoo::{Account, Credential, OdooError, Owner, Sender, User};
use crate::policy::LiveRules;
use crate::protocol::{Claim, Failure, Proof};

/// Odoo checks the credential again with every call, so this only delays noticing that a login was renamed.
const CONFIRMED_FOR: Duration = Duration::from_secs(60);
const FAMILIAR_FOR: Duration = Duration::from_secs(24 * 3600);
const MOST_PROOFS: u64 = 100_000;
/// Odoo hashes a password slowly. The cap also keeps a burst of guesses from outrunning the throttle.
const CONCURRENT_STRANGERS: usize = 4;

pub struct Identities {
    account: Account,
    rules: Arc<LiveRules>,
    confirmed: Cache<ProofDigest, Arc<Identity>>,
    /// The owners of proofs that Odoo has accepted before.
    familiar: Cache<ProofDigest, Familiar>,
    strangers: Semaphore,
    throttle: Throttle,
    tokens: Tokens,
    sessions: Sessions,
}

#[derive(Clone, Copy)]
struct Familiar {
    uid: i64,
    works_on_json2: bool,
    /// An upgrade can bring JSON-2.
    version: Version,
}

impl Identities {
    pub fn new(account: &Account, store: &Store, rules: Arc<LiveRules>) -> anyhow::Result<Self> {
        Ok(Self {
            account: account.clone(),
            rules,
            confirmed: Cache::builder().max_capacity(MOST_PROOFS).time_to_live(CONFIRMED_FOR).build(),
            familiar: Cache::builder().max_capacity(MOST_PROOFS).time_to_idle(FAMILIAR_FOR).build(),
            strangers: Semaphore::new(CONCURRENT_STRANGERS),
            throttle: Throttle::default(),
            tokens: Tokens::new(store.clone()),
            sessions: Sessions::new(store.clone(), account.odoo.database())?,
        })
    }

    pub async fn identify(&self, proof: &Proof, address: IpAddr) -> Result<Arc<Identity>, Failure> {
        // Even a remembered password waits, or the right guess would stand out among the throttled ones.
        if proof.may_be_password() {
            self.throttle.check(proof, address, Instant::now())?;
        }
        let digest = proof.digest();
        let identity = match self.confirmed.get(&digest).await {
            Some(identity) => identity,
            None => {
                let once =
                    self.confirmed.try_get_with(digest, whoever_waits(self.confirm_throttled(proof, digest, address)));
                Box::pin(once).await.map_err(Arc::unwrap_or_clone)?
            }
        };
        if identity.ends.is_some() || identity.token.is_some() {
            let now = Instant::now();
            require_unexpired(identity.ends, now)?;
            if let Some(token) = &identity.token {
                self.tokens.require_unrevoked(&token.id, now).await?;
            }
        }
        Ok(identity)
    }

    /// Identifies by what Odoo says now, as a login must.
    pub async fn log_in(&self, proof: &Proof, address: IpAddr) -> Result<Arc<Identity>, Failure> {
        self.confirmed.invalidate(&proof.digest()).await;
        self.identify(proof, address).await
    }

    /// Asks Odoo whether the credential still works, for an answer that Odoo itself will not be asked for.
    pub async fn reconfirm(&self, identity: &Identity, address: IpAddr) -> Result<(), Failure> {
        let confirmed = required(
            self.account.odoo.user_of(&identity.credential, Sender::user(identity.credential.uid, address)).await,
        );
        if confirmed.is_err() {
            self.confirmed.invalidate(&identity.digest).await;
        }
        confirmed.map(drop)
    }

    /// Forgets `identity` if Odoo's `error` says that its credential no longer works.
    pub async fn learn_from(&self, identity: &Identity, error: &OdooError) {
        if error.is_access_denied() {
            self.confirmed.invalidate(&identity.digest).await;
        }
    }

    /// The cookie of a new session for the client that logged in with `proof`.
    pub fn start_session(&self, identity: &Identity, proof: &Proof) -> Result<SecretString, Failure> {
        let cookie = self.sessions.start(identity.credential.uid, &proof.secret);
        cookie.map_err(|error| Failure::refused(Code::Unauthenticated, format!("No session was started: {error}.")))
    }

    pub async fn end_session(&self, proof: &Proof) -> Result<(), Failure> {
        self.sessions.end(&proof.secret).await?;
        self.confirmed.invalidate(&proof.digest()).await;
        Ok(())
    }

    async fn confirm_throttled(
        &self,
        proof: &Proof,
        digest: ProofDigest,
        from: IpAddr,
    ) -> Result<Arc<Identity>, Failure> {
        let version = self.account.odoo.version();
        let familiar = self.familiar.get(&digest).await;
        let mut _turn = None;
        if familiar.is_none() {
            self.throttle.check(proof, from, Instant::now())?;
            _turn = self.strangers.acquire().await.ok();
            self.throttle.check(proof, from, Instant::now())?;
        }
        let outcome = self.confirm(proof, digest, familiar.filter(|it| it.version == version), from).await;
        match &outcome {
            Ok(Identity { credential: Credential { uid, works_on_json2, .. }, .. }) => {
                self.familiar.insert(digest, Familiar { uid: *uid, works_on_json2: *works_on_json2, version }).await;
            }
            Err(failure) if failure.code() == Some(Code::Unauthenticated) => {
                self.familiar.invalidate(&digest).await;
                self.throttle.count_failure(proof, from, Instant::now());
            }
            Err(_) => {}
        }
        outcome.map(Arc::new)
    }

    async fn confirm(
        &self,
        proof: &Proof,
        digest: ProofDigest,
        familiar: Option<Familiar>,
        from: IpAddr,
    ) -> Result<Identity, Failure> {
        let (proof, session_end) = match proof.claim {
            Claim::Session => self.sessions.resume(&proof.secret).await.map(|(proof, end)| (proof, Some(end)))?,
            _ => (proof.clone(), None),
        };
        if proof.is_token() {
            let (token, secret) = self.tokens.open(&proof.secret).await?;
            require_own_token(&proof.claim, &token)?;
            let ends = session_end.into_iter().chain(token.expires_at).min().map(instant_of);
            require_unexpired(ends, Instant::now())?;
            let (credential, User { login, is_external, .. }) =
                self.ask_odoo(Owner::Uid(token.uid), secret, familiar, from).await?;
            let token = Some(TokenUse { id: token.id, role: Some(token.role).filter(|role| !role.is_empty()) });
            return Ok(Identity { login, is_external, credential, token, ends, digest });
        }
        let owner = match &proof.claim {
            Claim::Uid(uid) if i32::try_from(*uid).is_err() => return Err(rejected()),
            Claim::Uid(uid) => Owner::Uid(*uid),
            Claim::Login(login) => Owner::Login(login),
            _ if self.account.odoo.version() >= Version::FIRST_WITH_JSON2 => Owner::Unnamed,
            _ => return Err(unauthenticated("Before Odoo 19 a key needs its login: use Basic, or a firewall token.")),
        };
        let (credential, User { login, is_external, .. }) =
            self.ask_odoo(owner, proof.secret.clone(), familiar, from).await?;
        Ok(Identity { login, is_external, credential, token: None, ends: session_end.map(instant_of), digest })
    }

    /// A secret never changes its owner, so a familiar one takes a single call.
    async fn ask_odoo(
        &self,
        owner: Owner<'_>,
        secret: SecretString,
        familiar: Option<Familiar>,
        from: IpAddr,
    ) -> Result<(Credential, User), Failure> {
        let odoo = &self.account.odoo;
        let (credential, mut user) = match familiar {
            Some(Familiar { uid, works_on_json2, .. }) => {
                let credential = Credential::new(uid, secret, works_on_json2);
                required(odoo.user_of(&credential, Sender::unconfirmed(from)).await)?
            }
            None => required(odoo.log_in(owner, &secret, Sender::unconfirmed(from)).await)?,
        };
        if self.rules.current().logins_can_repeat() {
            user.login = unshared_login(&self.account, user.login, credential.uid).await?;
        }
        Ok((credential, user))
    }
}

fn required<T>(answer: Result<Option<T>, OdooError>) -> Result<T, Failure> {
    answer.map_err(|error| Failure::upstream(&error))?.ok_or_else(rejected)
}

fn require_own_token(claim: &Claim, token: &Token) -> Result<(), Failure> {
    let is_own = match claim {
        Claim::Uid(uid) => *uid == token.uid,
        Claim::Login(login) => fold_login(login) == fold_login(&token.login),
        Claim::Bearer | Claim::Session => true,
    };
    if is_own { Ok(()) } else { Err(unauthenticated("This token belongs to another login. Check the login.")) }
}

/// Worked out anew with each confirmation, so that a call needs only one clock.
fn instant_of(time: DateTime<Utc>) -> Instant {
    Instant::now() + (time - Utc::now()).to_std().unwrap_or_default()
}

fn require_unexpired(end: Option<Instant>, now: Instant) -> Result<(), Failure> {
    match end {
        Some(end) if end <= now => Err(unauthenticated(
            "This token or session has expired. Log in again, or ask the operator for a new token.",
        )),
        _ => Ok(()),
    }
}
