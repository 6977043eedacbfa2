//! Takes up a new key for the firewall's own login when its file changes.

use std::time::Duration;

use secrecy::{ExposeSecret, SecretString};

use crate::odoo::{Account, is_transient};
use crate::policy::Watch;

const TIME_BETWEEN_TRIES: Duration = Duration::from_secs(5);

/// Runs for ever. `load` reads the key's file.
pub async fn follow(account: &Account, mut file: Watch, load: impl Fn() -> anyhow::Result<SecretString>) {
    loop {
        file.changed().await;
        while let Err(error) = replace(account, &load).await {
            tracing::error!("the new key of the firewall's login is not in use, and the old one stays: {error:#}");
            if !is_transient(&error) {
                break;
            }
            tokio::time::sleep(TIME_BETWEEN_TRIES).await;
        }
    }
}

async fn replace(account: &Account, load: &impl Fn() -> anyhow::Result<SecretString>) -> anyhow::Result<()> {
    let key = load()?;
    if key.expose_secret() != account.credential().secret.expose_secret() {
        account.replace_key(&key).await?;
        tracing::info!("the firewall's login has a new key");
    }
    Ok(())
}
