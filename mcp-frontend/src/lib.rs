//! An MCP frontend for Odoo Firewall. It holds no policy, and talks only to the firewall's own API.
//!
//! A request passes `transport`, `server`, then a tool (`tools`, `payables`) or a resource, and `firewall`.

mod budget;
mod extent;
mod failure;
mod firewall;
mod input;
mod limits;
mod payables;
mod prompts;
mod resources;
mod server;
mod settings;
mod tools;
mod transport;

pub fn run() -> anyhow::Result<()> {
    let settings = settings::Settings::load()?;
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let outcome = runtime.block_on(transport::serve(settings));
    // A pending read of standard input cannot be cancelled, so waiting for it could hang.
    runtime.shutdown_background();
    outcome
}
