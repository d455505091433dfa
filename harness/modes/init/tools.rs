//! A line for each tool, which is a whole setting once its `#` is taken away.

use std::collections::HashSet;

use serde_json::{Value, json};

use crate::{
    config::project::writing,
    discover::Listed,
    peer::client::{may_write, sample},
    redact::{Secrets, text},
};

const MAX_DESCRIPTION: usize = 100;
/// A longer example comes from a default that nobody would edit on one line.
const MAX_EXAMPLE_BYTES: usize = 4_000;

/// The definitions, masked, of the tools that a run calls and of those that it does not.
pub fn by_permission(listed: &Listed, secrets: &Secrets) -> (Vec<Value>, Vec<Value>) {
    let (mut called, mut not_called, mut names) = (Vec::new(), Vec::new(), HashSet::new());
    let all = || listed.inventories.iter().flat_map(|inventory| inventory.tools());
    let forbidden = all().filter(|tool| !listed.setup.policy.permits(tool));
    let permitted = all().filter(|tool| listed.setup.policy.permits(tool));
    for tool in forbidden.chain(permitted) {
        let example = sample::valid(&tool["inputSchema"]);
        let shown = secrets.mask_json(&json!({
            "name": tool["name"],
            "description": tool["description"],
            "annotations": tool["annotations"],
            "example": example,
        }));
        if shown["name"].as_str().is_some_and(|name| names.insert(name.to_owned())) {
            if listed.setup.policy.permits(tool) {
                called.push(shown);
            } else {
                not_called.push(shown);
            }
        }
    }
    (called, not_called)
}

pub fn not_called(tools: &[Value], is_local: bool) -> String {
    if tools.is_empty() {
        return String::new();
    }
    let mut section = format!(
        "\n## ---- Tools that a run does not call{} ----\n\
         ## Turn on the line of each one that it may call, against data that you can lose. The arguments are invented:\n\
         ## put in ones that work, since a run fails if the first call with them does.\n",
        if is_local { "" } else { ", as the server is not on this machine" }
    );
    for tool in tools {
        section += &entry(tool, effect(tool), Some("allow = true"));
    }
    section
}

pub fn called(tools: &[Value]) -> String {
    let with_arguments: Vec<_> = tools.iter().filter(|tool| tool["example"] != json!({})).collect();
    if with_arguments.is_empty() {
        return String::new();
    }
    let mut section = "\n## ---- Tools that a run calls with invented arguments ----\n\
                       ## Where a tool needs real ones, such as an id that exists, put them in and turn its line on.\n"
        .to_owned();
    for tool in with_arguments {
        section += &entry(tool, None, None);
    }
    section
}

fn effect(tool: &Value) -> Option<&'static str> {
    let hints = &tool["annotations"];
    Some(match may_write(tool) {
        true if hints["destructiveHint"] == true => "Destructive.",
        true if hints["readOnlyHint"] == false => "Writes.",
        true => "Does not say that it is read-only.",
        false if hints["openWorldHint"] == true => "Read-only, but reaches outside the server.",
        false => "Read-only.",
    })
}

fn entry(tool: &Value, effect: Option<&str>, permission: Option<&str>) -> String {
    let description = tool["description"].as_str().and_then(|text| text.trim().lines().next());
    let description = description.map(|line| text::inert(&text::clip(line, MAX_DESCRIPTION)));
    let about: Vec<&str> = effect.into_iter().chain(description.as_deref()).collect();
    let comment = if about.is_empty() { String::new() } else { format!("## {}\n", about.join(" ")) };

    let mut members = Vec::from_iter(permission.map(str::to_owned));
    let example = writing::arguments(&tool["example"]);
    if tool["example"] != json!({}) && example.len() <= MAX_EXAMPLE_BYTES {
        members.push(format!("arguments = {example}"));
    } else if members.is_empty() {
        return String::new();
    }
    let name = writing::key(tool["name"].as_str().unwrap_or_default());
    format!("\n{comment}# tools.{name} = {{ {} }}\n", members.join(", "))
}
