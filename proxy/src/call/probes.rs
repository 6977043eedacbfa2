//! What clients ask before they log in. Odoo is not troubled for it, and no other database is named.

use serde_json::json;

use crate::call::AppState;
use crate::protocol::{Answer, Probe};

impl AppState {
    pub fn answer_probe(&self, probe: &Probe) -> Answer {
        let release = self.odoo.release();
        let (version, database) = (&release.reply, self.odoo.database());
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
}
