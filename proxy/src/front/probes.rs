//! What clients ask before they log in. Odoo is not troubled for it, and no other database is named.

use serde_json::json;

use crate::outcome::Answer;
use crate::pipeline::Gateway;
use crate::wire::Probe;

pub(super) fn answer(probe: &Probe, gateway: &Gateway) -> Answer {
    let release = gateway.odoo.release();
    let (version, database) = (&release.reply, gateway.odoo.database());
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
