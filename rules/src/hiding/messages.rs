//! What a client may see of the text of Odoo's errors and warnings.

use std::borrow::Cow;
use std::sync::OnceLock;

use regex::{Regex, RegexSet};

use super::scrub::{REDACTED, any_of};
use crate::pattern::Pattern;
use crate::shipped::OdooFacts;

/// PostgreSQL's words before it quotes a row or a key.
const ROW_MARKERS: [&str; 3] = ["DETAIL:", "Failing row contains", "Traceback (most recent call last)"];

const WITHHELD: &str = "Its text is withheld, since it may quote record contents. Odoo's log has it.";

/// Odoo's text for an error, less any row that it quotes. Errors are rare, so the patterns compile on first use.
pub(crate) fn error_message<'m>(facts: &OdooFacts, name: &str, message: &'m str) -> Cow<'m, str> {
    static HARMLESS: OnceLock<Option<RegexSet>> = OnceLock::new();
    let harmless = || HARMLESS.get_or_init(|| RegexSet::new(&facts.harmless_errors).ok()).as_ref();
    let is_for_users = facts.user_errors.iter().any(|pattern| Pattern::new(pattern).matches(name));
    if is_for_users || harmless().is_some_and(|patterns| patterns.is_match(message)) {
        without_rows(message).into()
    } else {
        format!("Odoo failed with {name}. {WITHHELD}").into()
    }
}

pub(crate) fn without_rows(message: &str) -> &str {
    let end = ROW_MARKERS.iter().filter_map(|marker| message.find(marker)).min();
    end.and_then(|end| message.get(..end)).map_or(message, str::trim_end)
}

/// Blanks what looks like someone's address or number. Sparing what the client sent would confirm its guesses.
pub(crate) fn redact<'m>(facts: &OdooFacts, message: &'m str) -> Cow<'m, str> {
    static PERSONAL: OnceLock<Option<Regex>> = OnceLock::new();
    match PERSONAL.get_or_init(|| Regex::new(&any_of(facts.patterns.values())).ok()) {
        Some(personal) => personal.replace_all(message, REDACTED),
        None => WITHHELD.into(),
    }
}
