//! Ready-made instructions for common tasks.

use rmcp::model::{GetPromptResult, JsonObject, Prompt, PromptArgument, PromptMessage, Role};

struct Template {
    name: &'static str,
    description: &'static str,
    /// Name and description. All are optional: the agent asks for what is missing.
    arguments: &'static [(&'static str, &'static str)],
    text: &'static str,
}

const TEMPLATES: &[Template] = &[
    Template {
        name: "search-customers",
        description: "Find customers by name, city or country.",
        arguments: &[("name", "Part of the name"), ("city", "The city"), ("country", "The country")],
        text: include_str!("../data/prompts/search-customers.md"),
    },
    Template {
        name: "create-sales-order",
        description: "Prepare a quotation, and create it once the user agrees.",
        arguments: &[("customer", "The customer's name or id"), ("products", "The products and their quantities")],
        text: include_str!("../data/prompts/create-sales-order.md"),
    },
    Template {
        name: "odoo-exploration",
        description: "Find out what this Odoo holds and what this login may see.",
        arguments: &[("topic", "An area to look at, such as sales")],
        text: include_str!("../data/prompts/odoo-exploration.md"),
    },
];

pub fn listed() -> Vec<Prompt> {
    let argument =
        |(name, about): &(&str, &str)| PromptArgument::new(*name).with_description(*about).with_required(false);
    let prompt = |template: &Template| {
        Prompt::new(template.name, Some(template.description), Some(template.arguments.iter().map(argument).collect()))
    };
    TEMPLATES.iter().map(prompt).collect()
}

/// The user's words are appended as JSON, so that they stay apart from the instructions.
pub fn fill(name: &str, mut given: JsonObject) -> Option<GetPromptResult> {
    let template = TEMPLATES.iter().find(|template| template.name == name)?;
    given.retain(|_, value| !value.is_null() && value != "");
    let mut text = template.text.to_owned();
    if !given.is_empty() {
        text += &format!("\nWhat I am looking for: {}\n", serde_json::Value::Object(given));
    }
    Some(GetPromptResult::new(vec![PromptMessage::new_text(Role::User, text)]).with_description(template.description))
}
