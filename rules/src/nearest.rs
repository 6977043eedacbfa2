//! The name that was probably meant.

/// Longer than any Odoo name, so that comparing stays cheap whatever a client sends.
const LONGEST_NAME: usize = 128;

/// Gives " Did you mean `x`?", or nothing when no candidate is close.
pub fn did_you_mean<'a>(name: &str, candidates: impl IntoIterator<Item = &'a str>) -> String {
    nearest(name, candidates).map_or_else(String::new, |candidate| format!(" Did you mean `{candidate}`?"))
}

/// The candidate that is the fewest slips away from `name`, if any is close.
pub fn nearest<'a>(name: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    if name.len() > LONGEST_NAME {
        return None;
    }
    let name = name.to_lowercase();
    let slips = name.len() / 3 + 1;
    let distance = |candidate: &str| match candidate.strip_prefix(&name) {
        // The commonest slip with Odoo's names.
        Some("_id" | "_ids") => 1,
        _ if candidate.len().abs_diff(name.len()) > slips => usize::MAX,
        _ => strsim::osa_distance(&name, candidate),
    };
    candidates
        .into_iter()
        .map(|candidate| (distance(candidate), candidate))
        .filter(|(distance, _)| *distance <= slips)
        .min()
        .map(|(_, candidate)| candidate)
}
