//! What a server offers: as JSON for a program, and as a table for a person.

use serde_json::{Value, json};

use super::{Cause, Failure, Outcome};
use crate::{
    discover::{self, Listed},
    inventory::{LISTS, List, PROMPTS, TOOLS},
    peer::client::may_write,
    redact::text,
    report::model::Target,
};

const MAX_DESCRIPTION: usize = 100;

/// In the newest revision. A list that failed is there as far as it was read.
pub(super) fn of(listed: &Listed) -> Outcome {
    let inventory = &listed.inventories[0];
    let mut target = Target::default();
    discover::describe(&mut target, listed.inventories.iter().rev());
    let mut offer = json!({
        "name": target.name,
        "version": target.version,
        "transport": inventory.transport,
        "revision": inventory.revision,
        "capabilities": inventory.capabilities(),
    });
    for list in LISTS {
        offer[list.member] = inventory.items(list).into();
    }
    let mut failures = listed.failures.iter().filter(|(revision, _)| *revision == inventory.revision);
    let failure =
        failures.next().map(|(_, problem)| Failure { cause: Cause::Failed, problem: problem.clone() });
    let notes = failures.map(|(_, problem)| problem.message.clone()).collect();
    Outcome { result: Some(offer), notes, failure }
}

pub fn table(offer: &Value) -> String {
    let about = ["name", "version", "transport", "revision"].map(|member| offer[member].as_str());
    let mut lines = vec![about.into_iter().flatten().collect::<Vec<_>>().join(" · ")];
    for (list, noun) in LISTS.into_iter().zip(["tool", "prompt", "resource", "resource template"]) {
        let items = offer[list.member].as_array().map_or(&[][..], Vec::as_slice);
        if items.is_empty() && list.member != TOOLS.member {
            continue;
        }
        lines.extend([String::new(), text::counted(items.len(), noun)]);
        for item in items {
            lines.push(format!("  {}", signature(list, item)));
            let description = item["description"].as_str().and_then(|text| text.trim().lines().next());
            lines.extend(description.map(|line| format!("      {}", text::clip(line, MAX_DESCRIPTION))));
        }
    }
    lines.iter().map(|line| text::inert(line) + "\n").collect()
}

/// As in `search(query, limit?)`.
fn signature(list: &List, item: &Value) -> String {
    let name = item[list.key].as_str().unwrap_or_default();
    let spell = |name: &str, is_required: bool| format!("{name}{}", if is_required { "" } else { "?" });
    let mut arguments = Vec::new();
    if list.member == TOOLS.member {
        let schema = &item["inputSchema"];
        for property in schema["properties"].as_object().into_iter().flat_map(|members| members.keys()) {
            let is_required =
                schema["required"].as_array().is_some_and(|names| names.contains(&json!(property)));
            arguments.push(spell(property, is_required));
        }
        format!("{name}({}){}", arguments.join(", "), if may_write(item) { "" } else { "  read-only" })
    } else if list.member == PROMPTS.member {
        for argument in item["arguments"].as_array().into_iter().flatten() {
            arguments
                .push(spell(argument["name"].as_str().unwrap_or_default(), argument["required"] == true));
        }
        format!("{name}({})", arguments.join(", "))
    } else {
        name.to_owned()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_table_gives_arguments_and_keeps_a_servers_text_as_text() {
        let schema = json!({"properties": {"query": {}, "limit": {}}, "required": ["query"]});
        let offer = json!({
            "name": "notes", "version": null, "transport": "stdio", "revision": "2025-11-25",
            "tools": [{
                "name": "search", "description": "\nFinds\u{1b}[2J notes.\nMore.",
                "inputSchema": schema, "annotations": {"readOnlyHint": true},
            }],
            "prompts": [{"name": "sum\nup", "arguments": [{"name": "topic"}]}],
            "resources": [],
        });
        assert_eq!(
            table(&offer),
            "notes · stdio · 2025-11-25\n\n1 tool\n  search(query, limit?)  read-only\n      Finds\\x1b[2J notes.\n\n\
             1 prompt\n  sum\\nup(topic?)\n"
        );
    }
}
