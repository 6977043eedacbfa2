//! The tool definitions in `data/`, read on first use.

use std::sync::OnceLock;

use rmcp::model::Tool;

use crate::settings::Toolset;

const DEFINITIONS: [(Toolset, &str); 3] = [
    (Toolset::Universal, include_str!("../../data/universal.json")),
    (Toolset::Read, include_str!("../../data/read.json")),
    (Toolset::Payables, include_str!("../../data/payables.json")),
];

pub fn tools(toolsets: &[Toolset]) -> impl Iterator<Item = &'static Tool> + Clone {
    static PARSED: [OnceLock<Vec<Tool>>; 3] = [const { OnceLock::new() }; 3];
    let offered = DEFINITIONS.iter().zip(&PARSED).filter(|((toolset, _), _)| toolsets.contains(toolset));
    offered.flat_map(|((_, json), parsed)| parsed.get_or_init(|| serde_json::from_str(json).unwrap_or_default()))
}

/// Resources take their arguments by a tool's rules, whether or not it is offered.
pub fn read_tool(name: &str) -> Option<&'static Tool> {
    tools(&[Toolset::Read]).find(|tool| tool.name == name)
}

#[cfg(test)]
mod tests {
    #[test]
    fn every_definition_parses() {
        for (_, json) in super::DEFINITIONS {
            assert!(!serde_json::from_str::<Vec<super::Tool>>(json).unwrap().is_empty());
        }
    }
}
