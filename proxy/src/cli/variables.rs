//! `FIREWALL_…` variables, as people and their tools write them.

use std::collections::BTreeSet;
use std::os::unix::process::CommandExt;

use anyhow::{Context, bail};

use super::options::SECRETS;

const PREFIX: &str = "FIREWALL_";

/// Lets `FIREWALL_<FLAG>` stand in for each flag that does not name a variable of its own.
pub fn for_each_flag(command: clap::Command) -> clap::Command {
    command.mut_subcommands(for_each_flag).mut_args(|arg| match arg.get_long() {
        Some(flag) if arg.get_env().is_none() => {
            let variable = format!("{PREFIX}{}", flag.to_uppercase().replace('-', "_"));
            // A store's URL can hold a password, which --help must not print.
            arg.env(&*variable.leak()).hide_env_values(true)
        }
        _ => arg,
    })
}

/// Refuses a near miss of a variable's name, and takes quotes and white space off the values.
///
/// The parser reads the environment itself, and a process cannot safely change its own, so it starts again if need be.
pub fn tidy(command: &clap::Command) -> anyhow::Result<()> {
    let mut known: BTreeSet<_> = SECRETS.iter().flat_map(|name| [name.to_string(), format!("{name}_FILE")]).collect();
    add_names(command, &mut known);
    let mut tidied = Vec::new();
    for (name, value) in std::env::vars_os() {
        let (Some(name), Some(value)) = (name.to_str(), value.to_str()) else { continue };
        if !known.contains(name) {
            require_no_slip(name, &known)?;
        } else if !SECRETS.contains(&name) && unquoted(value) != value {
            tidied.push((name.to_owned(), unquoted(value).to_owned()));
        }
    }
    if tidied.is_empty() {
        return Ok(());
    }
    let mut again = std::process::Command::new(std::env::current_exe()?);
    Err(again.args(std::env::args_os().skip(1)).envs(tidied).exec()).context("cannot start again with tidied variables")
}

/// Some tools hand on a line of an `.env` file as it stands, with its quotes and its carriage return.
pub fn unquoted(value: &str) -> &str {
    let value = value.trim();
    let inside = ['"', '\''].into_iter().find_map(|quote| value.strip_prefix(quote)?.strip_suffix(quote));
    inside.map_or(value, str::trim)
}

fn add_names(command: &clap::Command, names: &mut BTreeSet<String>) {
    names.extend(command.get_arguments().filter_map(|arg| Some(arg.get_env()?.to_str()?.to_owned())));
    command.get_subcommands().for_each(|command| add_names(command, names));
}

/// Were a slip in FIREWALL_POLICY ignored, the built-in policy would apply. Other names are left alone, since
/// Kubernetes, for one, sets FIREWALL_PORT for a service of that name.
fn require_no_slip(name: &str, known: &BTreeSet<String>) -> anyhow::Result<()> {
    let plain = name.trim_start_matches('\u{feff}').trim().to_uppercase().replace('-', "_");
    let stem = ["_FILE", "_PATH", "_URL"].into_iter().find_map(|ending| plain.strip_suffix(ending)).unwrap_or(&plain);
    let closest = known.iter().map(|known| (strsim::osa_distance(stem, known), known)).min();
    match closest {
        Some((0 | 1, meant)) => bail!("the variable {name:?} is not read. Did you mean {meant}? If not, unset it"),
        _ => Ok(()),
    }
}
