//! A reverse proxy and policy firewall in front of Odoo.

pub mod budgets;
pub mod commands;
pub mod console;
pub mod fairness;
pub mod front;
pub mod history;
pub mod identity;
pub mod limits;
pub mod memory;
pub mod metrics;
pub mod odoo;
pub mod operations;
pub mod origin;
pub mod outcome;
pub mod pipeline;
pub mod schema;
pub mod server;
pub mod wire;
pub mod writes;
