//! The process environment, with `.env` in the working directory behind it.
//!
//! Values are literal: `$` and `\` are common in passwords and paths, so nothing is expanded.
//! An error never quotes a line, since it may hold a key.

use std::collections::HashMap;
use std::io::ErrorKind;

use anyhow::{Context, bail};

const SECRETS: &[&str] = &["ODOO_API_KEY", "ODOO_API_KEY_FILE", "ODOO_PASSWORD", "ODOO_PASSWORD_FILE"];
/// These decide who else can see a secret on its way to `ODOO_URL`. `NO_PROXY` can only make them fewer.
const ROUTE: &[&str] = &["HTTP_PROXY", "HTTPS_PROXY", "ODOO_VERIFY_SSL"];

pub struct Environment {
    /// Upper-case name to the rest of its line. Only the names asked for are parsed, as other programs share the file.
    lines: HashMap<String, String>,
}

impl Environment {
    pub fn load() -> anyhow::Result<Self> {
        let mut file = match read_text(".env") {
            // A Python virtual environment is often a directory of this name.
            Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::IsADirectory) => Self::parse(""),
            text => Self::parse(&text.context("cannot read .env (it must be UTF-8 text)")?),
        }?;
        // A client starts its servers in whatever project is open, so the file may be meant for something else.
        if SECRETS.iter().any(|name| variable(name).is_some()) {
            file.ignore(SECRETS, "the key or password");
            if variable("ODOO_URL").is_some() {
                file.ignore(ROUTE, "ODOO_URL and the key or password");
            }
        }
        Ok(file)
    }

    fn ignore(&mut self, names: &[&str], given: &str) {
        for name in names.iter().filter(|name| self.lines.remove(**name).is_some()) {
            eprintln!("warning: {name} in .env is ignored, since the environment gives {given}");
        }
    }

    fn parse(text: &str) -> anyhow::Result<Self> {
        if text.contains('\0') {
            bail!("cannot read .env: save it as UTF-8, not UTF-16");
        }
        let mut lines = HashMap::new();
        for (index, line) in text.replace("\r\n", "\n").split(['\n', '\r']).enumerate() {
            let line = line.trim();
            let line = line.strip_prefix("export ").unwrap_or(line);
            let (name, value) = line.split_once('=').unwrap_or((line, ""));
            let name = name.trim().to_uppercase();
            if name.starts_with("ODOO_") && (!line.contains('=') || name.contains([' ', '\t', ':'])) {
                bail!(".env, line {}: write a setting as NAME=value", index + 1);
            }
            lines.insert(name, value.to_owned());
        }
        Ok(Self { lines })
    }

    /// An empty value counts as unset.
    pub fn get(&self, name: &str) -> anyhow::Result<Option<String>> {
        variable(name).map_or_else(|| self.in_file(name), |value| Ok(Some(value)))
    }

    pub fn in_file(&self, name: &str) -> anyhow::Result<Option<String>> {
        let Some(rest) = self.lines.get(name) else { return Ok(None) };
        let value = unquote(rest).with_context(|| format!(".env: the quotes around {name} do not match"))?;
        Ok(filled(value.to_owned()))
    }

    /// `NAME`, or the content of the file that `NAME_FILE` names.
    pub fn secret(&self, name: &str) -> anyhow::Result<Option<String>> {
        match (self.get(name)?, self.get(&format!("{name}_FILE"))?) {
            (Some(_), Some(_)) => bail!("both {name} and {name}_FILE are set: keep one"),
            (value, None) => Ok(value),
            (None, Some(path)) => {
                let text = read_text(&path).with_context(|| format!("cannot read the file that {name}_FILE names"))?;
                filled(text).with_context(|| format!("the file that {name}_FILE names is empty")).map(Some)
            }
        }
    }
}

fn variable(name: &str) -> Option<String> {
    let values = [name, &name.to_lowercase()].map(std::env::var_os);
    values.into_iter().flatten().find_map(|value| filled(value.to_string_lossy().into_owned()))
}

fn read_text(path: &str) -> std::io::Result<String> {
    std::fs::read_to_string(path).map(|text| text.trim_start_matches('\u{feff}').to_owned())
}

fn filled(value: String) -> Option<String> {
    Some(value.trim().to_owned()).filter(|value| !value.is_empty())
}

fn unquote(rest: &str) -> Option<&str> {
    let mut characters = rest.trim_start().chars();
    let closing = match characters.next() {
        Some(quote @ ('"' | '\'')) => quote,
        Some('“') => '”',
        Some('‘') => '’',
        _ => return rest.split(" #").next()?.split("\t#").next(),
    };
    let (value, after) = characters.as_str().split_once(closing)?;
    let after = after.trim_start();
    (after.is_empty() || after.starts_with('#')).then_some(value)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_are_read_as_people_write_them() {
        let cases = [
            ("ODOO_PASSWORD=pa$word\r\n", Some("pa$word")),
            ("# note\r\rexport odoo_password = \"a #b\" # mine\r", Some("a #b")),
            ("ODOO_PASSWORD='C:\\new\\key'", Some("C:\\new\\key")),
            ("ODOO_PASSWORD=two words#1  # note", Some("two words#1")),
            ("OTHER=\"open\nnot a setting\nODOO_PASSWORD=a=b", Some("a=b")),
            ("ODOO_PASSWORD=“curly”", Some("curly")),
            ("ODOO_PASSWORD= # none yet", None),
            ("#ODOO_PASSWORD=old", None),
        ];
        for (text, expected) in cases {
            assert_eq!(Environment::parse(text).unwrap().in_file("ODOO_PASSWORD").unwrap().as_deref(), expected);
        }
    }

    #[test]
    fn an_unreadable_line_is_named_but_not_quoted() {
        for text in ["ODOO_PASSWORD: hunter2", "ODOO_PASSWORD=\"hunter2", "ODOO_PASSWORD=\"a\"hunter2\""] {
            let error =
                Environment::parse(text).and_then(|file| file.in_file("ODOO_PASSWORD")).unwrap_err().to_string();
            assert!(error.starts_with(".env") && !error.contains("hunter2"), "{error}");
        }
    }
}
