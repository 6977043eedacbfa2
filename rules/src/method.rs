//! The rows of `data/methods.toml`: what each generic method takes and gives.

use serde::Deserialize;
use serde::de::IntoDeserializer;
use serde_json::{Map, Value};

use crate::version::Versions;

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Method {
    pub name: String,
    /// The only model that has the method, if not all do.
    pub model: Option<String>,
    #[serde(default)]
    pub versions: Versions,
    /// These versions lack the method, and have this one in its place.
    pub replaced_by: Option<String>,
    #[serde(default)]
    pub records: bool,
    #[serde(default)]
    pub args: Vec<Parameter>,
    #[serde(default)]
    pub named: Vec<Parameter>,
    #[serde(default)]
    pub access: Access,
    /// The limit that Odoo applies when the caller gives none.
    pub default_limit: Option<u64>,
    /// What a method with no values of its own writes.
    #[serde(default)]
    pub sets: Map<String, Value>,
    #[serde(default)]
    pub result: Gives,
    pub transactional: Option<bool>,
}

impl Method {
    pub fn parameters(&self) -> impl Iterator<Item = &Parameter> {
        self.args.iter().chain(&self.named)
    }
}

#[derive(Debug, Deserialize)]
#[serde(try_from = "String")]
pub(crate) struct Parameter {
    pub name: String,
    pub takes: Takes,
}

impl TryFrom<String> for Parameter {
    type Error = serde::de::value::Error;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let (name, kind) = text.split_once(':').unwrap_or((&text, ""));
        Takes::deserialize(kind.into_deserializer()).map(|takes| Self { name: name.to_owned(), takes })
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Access {
    Anyone,
    #[default]
    Read,
    Write,
    Delete,
    Call,
    WriteOrCall,
}

/// The kind of an argument.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Takes {
    /// Names no field and no record.
    Plain,
    /// Selects the method's records, so the role's record filter joins it.
    Domain,
    /// Narrows what another domain selects.
    SideDomain,
    SearchText,
    SearchOperator,
    Limit,
    CountOnly,
    Order,
    /// Fields to read, where none means all.
    Fields,
    /// Fields to read, where none means none.
    FieldNames,
    /// Fields to describe. The result is filtered.
    DescribedFields,
    /// One field or several, all of which must be usable.
    Field,
    HierarchyField,
    Specification,
    OnchangeFields,
    OtherId,
    ExportColumns,
    Groupings,
    Aggregates,
    AggregatesOrAll,
    Having,
    GroupOrder,
    ExpandGroups,
    Unfold,
    OpeningInfo,
    GroupSpecifications,
    ProgressBar,
    PanelField,
    PanelDomain,
    PanelHierarchy,
    PanelGrouping,
    /// Values that Odoo computes with and does not store.
    DraftValues,
    /// A list of such values.
    DraftRecords,
    NewValues,
    ChangedValues,
    /// New values without ids, changed values with them.
    SavedValues,
    ValuesPerRecord,
    CopyValues,
    NewName,
    SequenceField,
    SequenceStart,
    Translations,
    ImportColumns,
    ImportRows,
    Recipients,
}

/// The shape of a result.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Gives {
    /// Holds nothing that the arguments did not settle.
    #[default]
    Plain,
    Ids,
    Records,
    Page,
    Label,
    Labels,
    Groups,
    /// Each group is a list: its keys, then its aggregates.
    GroupTuples,
    GroupSets,
    GroupPage,
    ProgressBar,
    Panel,
    Export,
    Values,
    Onchange,
    Onchanges,
    FieldNames,
    Models,
    Messages,
    Reduced,
}

impl Gives {
    pub fn is_onchange(self) -> bool {
        matches!(self, Self::Onchange | Self::Onchanges)
    }
}
