//! The allow-list of routes.

use http::Method;
use percent_encoding::percent_decode_str;

use crate::protocol::Protocol;

#[derive(Debug, PartialEq, Eq)]
pub enum Route {
    Json2 {
        model: String,
        method: String,
    },
    JsonRpc,
    XmlRpc {
        service: String,
        legacy: bool,
    },
    Web(WebRoute),
    Own(OwnRoute),
    Version,
    /// `/doc-bearer`, for one model or for all.
    Documentation {
        model: Option<String>,
    },
    Refused,
}

#[derive(Debug, PartialEq, Eq)]
pub enum WebRoute {
    VersionInfo,
    DatabaseList,
    Authenticate,
    SessionInfo,
    Destroy,
    Call,
}

#[derive(Debug, PartialEq, Eq)]
pub enum OwnRoute {
    Call,
    Batch,
    Models,
    Fields(String),
    Me,
}

impl Route {
    /// Slashes at either end do not count: clients join a base URL and a path carelessly, and Odoo lets them.
    pub fn of(method: &Method, path: &str) -> Self {
        let path = percent_decode_str(path).decode_utf8_lossy();
        let segments: Vec<&str> = path.trim_matches('/').splitn(6, '/').collect();
        match *method {
            Method::POST => Self::posted(&segments),
            Method::GET => Self::fetched(&segments),
            _ => Self::Refused,
        }
    }

    fn posted(segments: &[&str]) -> Self {
        match *segments {
            ["json", "2", model, method] => Self::Json2 { model: model.to_owned(), method: method.to_owned() },
            ["jsonrpc"] => Self::JsonRpc,
            ["xmlrpc", "2", service] => Self::XmlRpc { service: service.to_owned(), legacy: false },
            ["xmlrpc", service] => Self::XmlRpc { service: service.to_owned(), legacy: true },
            ["firewall", "v1", "call"] => Self::Own(OwnRoute::Call),
            ["firewall", "v1", "batch"] => Self::Own(OwnRoute::Batch),
            // Odoo ignores the rest of the path too: the body names the model and the method.
            ["web", "dataset", "call_kw" | "call_button", ..] => Self::Web(WebRoute::Call),
            ["web", "session", "authenticate"] => Self::Web(WebRoute::Authenticate),
            ["web", "session", "get_session_info"] => Self::Web(WebRoute::SessionInfo),
            ["web", "session", "destroy"] => Self::Web(WebRoute::Destroy),
            ["web", "webclient", "version_info"] => Self::Web(WebRoute::VersionInfo),
            ["web", "database", "list"] => Self::Web(WebRoute::DatabaseList),
            _ => Self::Refused,
        }
    }

    fn fetched(segments: &[&str]) -> Self {
        match *segments {
            ["web" | "json", "version"] => Self::Version,
            ["firewall", "v1", "models"] => Self::Own(OwnRoute::Models),
            ["firewall", "v1", "fields", model] => Self::Own(OwnRoute::Fields(model.to_owned())),
            ["firewall", "v1", "me"] => Self::Own(OwnRoute::Me),
            ["doc-bearer", "index.json"] => Self::Documentation { model: None },
            ["doc-bearer", file] => match file.strip_suffix(".json") {
                Some(model) => Self::Documentation { model: Some(model.to_owned()) },
                None => Self::Refused,
            },
            _ => Self::Refused,
        }
    }

    pub fn protocol(&self) -> Protocol {
        match self {
            Self::Json2 { .. } | Self::Version | Self::Documentation { .. } | Self::Refused => Protocol::Json2,
            Self::JsonRpc => Protocol::JsonRpc,
            Self::XmlRpc { legacy: false, .. } => Protocol::XmlRpc,
            Self::XmlRpc { legacy: true, .. } => Protocol::LegacyXmlRpc,
            Self::Web(_) => Protocol::Web,
            Self::Own(_) => Protocol::Firewall,
        }
    }
}
