//! What the table of methods tells the proxy and the MCP frontend about a method.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use crate::method::{Access, Gives, Method, Takes};
use crate::pattern::split_member;
use crate::permit::Permit;
use crate::shipped::{self, Tables};
use crate::version::Version;

/// Read apart from the packs, which the MCP frontend has no use for. Were it empty, every method would be unknown.
static TABLES: LazyLock<Tables> = LazyLock::new(|| shipped::methods().unwrap_or_default());

/// What a write's result is made of, which decides how it is stored and rebuilt.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Returns {
    /// The ids of the new records.
    Created,
    /// An id and its label.
    Labelled,
    /// Records, read by the call's specification.
    Records,
    /// The report of an import.
    Loaded,
    /// Booleans and ids, or the result of a read.
    Plain,
}

/// The arguments that a client may want to complete or check.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Part {
    Domain,
    Fields,
    Order,
    Values,
}

impl Part {
    fn of(takes: Takes) -> Option<Self> {
        match takes {
            Takes::Domain => Some(Self::Domain),
            Takes::Fields => Some(Self::Fields),
            Takes::Order => Some(Self::Order),
            Takes::NewValues | Takes::ChangedValues | Takes::SavedValues => Some(Self::Values),
            _ => None,
        }
    }
}

/// A method as a client sees it, who knows its name and not Odoo's version.
#[derive(Debug, Clone, Copy)]
pub struct Signature<'a>(pub &'a str);

impl Signature<'_> {
    pub fn only_reads(self) -> bool {
        self.usual_row().is_some_and(Method::only_reads)
    }

    /// Where the part stands among the arguments of `execute_kw`.
    pub fn position(self, part: Part) -> Option<usize> {
        let row = self.usual_row()?;
        Some(usize::from(row.records) + row.args.iter().position(|it| Part::of(it.takes) == Some(part))?)
    }

    /// Whether any version gives the part this name.
    pub fn names(self, part: Part, name: &str) -> bool {
        self.rows().flat_map(|row| &row.args).any(|it| it.name == name && Part::of(it.takes) == Some(part))
    }

    fn rows(self) -> impl Iterator<Item = &'static Method> {
        TABLES.method.iter().filter(move |row| row.name == self.0 && row.model.is_none())
    }

    fn usual_row(self) -> Option<&'static Method> {
        self.rows().find(|row| row.versions.include(Version::FIRST_WITH_JSON2)).or_else(|| self.rows().next())
    }
}

impl Method {
    fn only_reads(&self) -> bool {
        matches!(self.access, Access::Read | Access::Anyone)
    }
}

impl Permit {
    pub fn returns(&self) -> Returns {
        let Some(method) = self.generic().filter(|method| !method.only_reads()) else { return Returns::Plain };
        match method.result {
            Gives::Label => Returns::Labelled,
            Gives::Records => Returns::Records,
            Gives::Messages => Returns::Loaded,
            _ if method.args.iter().any(|it| it.takes == Takes::NewValues) => Returns::Created,
            _ => Returns::Plain,
        }
    }

    pub fn takes_ids(&self) -> bool {
        self.generic().is_none_or(|method| method.records)
    }

    /// Whether the call never commits midway, so that an error from it means that nothing was written.
    pub fn is_transactional(&self) -> bool {
        let call = self.call();
        let is_given = |argument: &String| {
            let mut given = self.writes().iter().filter_map(|write| write.values.get(argument));
            // An argument by position has no name to check.
            call.args.len() > 1 || given.any(|value| value.as_array().is_some_and(|items| !items.is_empty()))
        };
        let listed = |model: &str| TABLES.transactional.get(&format!("{model}.{}", call.method));
        match listed(&call.model).or_else(|| listed("*")) {
            Some(committing_arguments) => !committing_arguments.iter().any(is_given),
            None => self.generic().is_some_and(|method| method.transactional != Some(false)),
        }
    }

    fn generic(&self) -> Option<&'static Method> {
        let common = &self.plan.role.common;
        common.generic(common.schema.model(&self.call.model)?, &self.call.method)
    }
}

/// The name of each method that can be transactional, on any model and in any version.
pub fn transactional_names() -> BTreeSet<&'static str> {
    let generic = TABLES.method.iter().filter(|row| row.transactional != Some(false)).map(|row| row.name.as_str());
    generic.chain(TABLES.transactional.keys().map(|name| split_member(name).1)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_row_of_the_table_tells_a_client_where_each_part_stands() {
        for (method, part, position) in [
            ("search_read", Part::Order, Some(4)),
            ("read", Part::Fields, Some(1)),
            ("web_name_search", Part::Domain, Some(2)),
            ("read_progress_bar", Part::Domain, Some(0)),
            ("write", Part::Values, Some(1)),
            ("read_group", Part::Fields, None),
            ("action_confirm", Part::Domain, None),
        ] {
            assert_eq!(Signature(method).position(part), position, "{method}");
        }
        assert!(Signature("search").names(Part::Domain, "args"));
        assert_eq!(["name_get", "copy", "action_confirm"].map(|it| Signature(it).only_reads()), [true, false, false]);
    }
}
