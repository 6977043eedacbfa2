//! A reverse proxy and policy firewall in front of Odoo.

pub mod commands;
pub mod history;
pub mod limits;
pub mod memory;
pub mod odoo;
pub mod origin;
pub mod outcome;
pub mod schema;
