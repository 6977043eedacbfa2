//! The name that was probably meant.

/// Longer than any Odoo name, so that comparing stays cheap whatever a client sends.
const LONGEST_NAME: usize = 128;

/// Gives " Did you mean `x`?", or nothing when no candidate is close.
pub fn did_you_mean<'a>(name: &str, candidates: impl IntoIterator<Item = &'a str>) -> String {
    if name.len() > LONGEST_NAME {
        return String::new();
    }
    let name = name.to_lowercase();
    let slips = name.len() / 3 + 1;
    candidates
        .into_iter()
        .filter(|candidate| candidate.len().abs_diff(name.len()) <= slips)
        .map(|candidate| (strsim::osa_distance(&name, candidate), candidate))
        .filter(|(distance, _)| *distance <= slips)
        .min()
        .map_or_else(String::new, |(_, candidate)| format!(" Did you mean `{candidate}`?"))
}
