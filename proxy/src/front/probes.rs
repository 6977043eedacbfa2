//! What clients ask before they log in. Odoo is not troubled for it, and no other database is named.

use serde_json::json;

use crate::odoo::Account;
use crate::outcome::Answer;
use crate::wire::Probe;

pub(super) fn answer(probe: &Probe, account: &Account) -> Answer {
    let (version, database) = (&*account.version_reply, account.odoo.database());
    match probe {
        Probe::Version => Answer::of(version),
        Probe::VersionText => Answer::of(&version.get("server_version")),
        Probe::WebVersion => Answer::of(&json!({
            "version_info": version.get("server_version_info"),
            "version": version.get("server_version"),
        })),
        Probe::Databases => Answer::of(&[database]),
        Probe::DatabaseExists(name) => Answer::of(&(name == database)),
    }
}
