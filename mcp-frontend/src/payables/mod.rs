//! The `payables` toolset: vendors, purchase orders, and a vendor's invoice checked and posted once.

mod checks;
mod consent;
mod draft;
mod facts;
mod invoice;
mod lines;
mod orders;
mod posting;
mod records;
mod taxes;
mod vendors;

pub use consent::{Consent, Turn};
pub use orders::{get_purchase_order, list_purchase_orders};
pub use posting::{failure_shape, post_vendor_invoice};
pub use vendors::search_vendors;
