//! A reverse proxy and policy firewall in front of Odoo. [`api`] is the place to start reading.
//!
//! Each module imports only from those before it in this order: `odoo`, `protocol`, `server`, `policy`, `auth`,
//! `audit`, `call`, `write`, `api`, `admin`, `cli`.

pub mod admin;
pub mod api;
pub mod audit;
pub mod auth;
pub mod call;
pub mod cli;
pub mod odoo;
pub mod policy;
pub mod protocol;
pub mod server;
pub mod write;
