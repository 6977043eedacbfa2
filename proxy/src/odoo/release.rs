//! Which version Odoo says it is.

use anyhow::{Context, ensure};
use odoo_firewall_rules::Version;
use serde_json::Value;

#[derive(Debug)]
pub struct Release {
    pub version: Version,
    /// What Odoo's `common.version` answers.
    pub reply: Value,
}

impl Release {
    /// Odoo Online gives its major version as text, as in `["saas~19", 2, …]`.
    pub(super) fn from_reply(reply: Value) -> anyhow::Result<Self> {
        let part = |index: usize| match reply.get("server_version_info")?.get(index)? {
            Value::String(text) => text.trim_start_matches(|letter: char| !letter.is_ascii_digit()).parse().ok(),
            number => u32::try_from(number.as_u64()?).ok(),
        };
        let version = part(0).zip(part(1)).map(|(major, minor)| Version::new(major, minor));
        Ok(Self { version: version.context("Odoo did not say which version it is")?, reply })
    }

    /// A version that the shipped data does not cover may hold hidden values under names that no pack knows.
    pub fn require_known(&self, accepted: Option<Version>) -> anyhow::Result<()> {
        let (version, oldest, newest) = (self.version, Version::OLDEST, Version::NEWEST);
        ensure!(
            version.is_covered() || accepted == Some(version),
            "Odoo is version {version}, and this release knows only {oldest} to {newest}, so its packs may miss fields. \
             Upgrade the firewall, or accept the risk with --accept-version {version} and then run `gaps` and `scan`"
        );
        Ok(())
    }
}
