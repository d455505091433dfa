//! The differences between two contracts, by name and by meaning.

use std::{collections::BTreeMap, sync::LazyLock};

use regex::Regex;
use serde_json::{Map, Value, json};

use super::{
    Contract, Offer,
    offer::Definitions,
    schema::{self, SchemaChange, Side},
};
use crate::{
    patterns::regex,
    report::changes::{Change, ChangeKind},
    spec::{RequirementId, Revision, rule},
};

const REVISION_KEPT: RequirementId = rule!("contract/revision-kept");
const CAPABILITY_KEPT: RequirementId = rule!("contract/capability-kept");
const ITEM_KEPT: RequirementId = rule!("contract/item-kept");
const INPUT_KEPT: RequirementId = rule!("contract/input-compatible");
const OUTPUT_KEPT: RequirementId = rule!("contract/output-compatible");
const HINTS_KEPT: RequirementId = rule!("contract/hints-as-safe");
pub const RULES: [RequirementId; 6] =
    [REVISION_KEPT, CAPABILITY_KEPT, ITEM_KEPT, INPUT_KEPT, OUTPUT_KEPT, HINTS_KEPT];

/// Each with its safer value. A hint that is left out has the other one.
const HINTS: [(&str, bool); 4] =
    [("readOnlyHint", true), ("destructiveHint", false), ("idempotentHint", true), ("openWorldHint", false)];

#[derive(Clone, Debug)]
pub struct Difference {
    pub change: Change,
    /// The rule that it breaks, if it is breaking or undecided.
    pub rule: RequirementId,
    /// What tells it from other differences of its subject. It is fingerprinted.
    pub detail: String,
}

/// One for each thing that changed, in however many revisions; the breaking ones first.
pub fn differences(old: &Contract, new: &Contract) -> Vec<Difference> {
    let mut found = Found::default();
    for revision in old.keys().filter(|revision| !new.contains_key(revision)) {
        found.add(
            ChangeKind::Breaking,
            REVISION_KEPT,
            revision.as_str(),
            "",
            "the revision is no longer spoken",
        );
    }
    for revision in new.keys().filter(|revision| !old.contains_key(revision)) {
        found.add(ChangeKind::Compatible, REVISION_KEPT, revision.as_str(), "", "the revision is new");
    }
    let mut all = found.0;
    all.extend(in_shared_revisions(old, new));
    all.sort_by_cached_key(|it| (it.change.kind, it.change.subject.clone(), it.detail.clone()));
    all
}

fn in_shared_revisions(old: &Contract, new: &Contract) -> Vec<Difference> {
    let mut pairs: Vec<((&Offer, &Offer), Vec<Revision>)> = Vec::new();
    for (revision, old) in old {
        let Some(new) = new.get(revision) else { continue };
        match pairs.iter_mut().find(|(pair, _)| *pair == (old, new)) {
            Some((_, revisions)) => revisions.push(*revision),
            None => pairs.push(((old, new), vec![*revision])),
        }
    }
    // With no revision in common, callers have to move from one newest to the other.
    if pairs.is_empty()
        && let Some(pair) = old.values().next_back().zip(new.values().next_back())
    {
        pairs.push((pair, Vec::new()));
    }
    let shared: usize = pairs.iter().map(|(_, revisions)| revisions.len()).sum();
    let mut merged = BTreeMap::<_, (Difference, Vec<Revision>)>::new();
    for ((old, new), revisions) in pairs.into_iter().rev() {
        let mut found = Found::default();
        found.offers(old, new);
        for difference in found.0 {
            let Change { kind, subject, message, .. } = difference.change.clone();
            merged.entry((kind, subject, message)).or_insert((difference, Vec::new())).1.extend(&revisions);
        }
    }
    let with_revisions = |(mut difference, mut revisions): (Difference, Vec<Revision>)| {
        revisions.sort();
        if revisions.len() < shared {
            let names: Vec<&str> = revisions.iter().map(|revision| revision.as_str()).collect();
            difference.change.message += &format!(" (in {})", names.join(", "));
        }
        difference
    };
    merged.into_values().map(with_revisions).collect()
}

#[derive(Default)]
struct Found(Vec<Difference>);

impl Found {
    fn add(&mut self, kind: ChangeKind, rule: RequirementId, subject: &str, detail: &str, message: &str) {
        let change = Change::new(kind, subject, message);
        self.0.push(Difference { change, rule, detail: detail.to_owned() });
    }

    fn offers(&mut self, old: &Offer, new: &Offer) {
        for (kind, from, without, message) in [
            (ChangeKind::Breaking, old, new, "the capability is no longer declared"),
            (ChangeKind::Compatible, new, old, "the capability is new"),
        ] {
            for path in from.capabilities.difference(&without.capabilities) {
                let is_with_parent = path.split_once('.').is_some_and(|(parent, _)| {
                    from.capabilities.contains(parent) && !without.capabilities.contains(parent)
                });
                if !is_with_parent {
                    self.add(kind, CAPABILITY_KEPT, path, "", message);
                }
            }
        }
        self.wording("the server", "its instructions", &old.instructions, &new.instructions);
        self.items("tool", &old.tools, &new.tools, Self::tool);
        self.items("prompt", &old.prompts, &new.prompts, Self::prompt);
        self.items("template", &old.templates, &new.templates, Self::template);
    }

    fn items(
        &mut self,
        kind: &str,
        old: &Definitions,
        new: &Definitions,
        compare: fn(&mut Self, &str, &Value, &Value),
    ) {
        let mut added: Vec<_> = new.iter().filter(|(name, _)| !old.contains_key(*name)).collect();
        for (name, before) in old {
            let may_be_respelt = kind == "template" && !new.contains_key(name);
            let respelt = added.iter().position(|(other, _)| may_be_respelt && are_same_uris(name, other));
            let after = match respelt.map(|position| added.remove(position)) {
                Some((other, after)) => {
                    let message = format!("its variables have other names, as in `{other}`");
                    self.add(ChangeKind::Compatible, ITEM_KEPT, name, kind, &message);
                    after
                }
                None if new.contains_key(name) => &new[name],
                None => {
                    let renamed = added.iter().find(|(_, after)| are_alike(before, after));
                    let hint = renamed.map(|(other, _)| format!("; `{other}` looks like its new name"));
                    let message = format!("the {kind} is gone{}", hint.unwrap_or_default());
                    self.add(ChangeKind::Breaking, ITEM_KEPT, name, kind, &message);
                    continue;
                }
            };
            for member in ["title", "description"] {
                self.wording(
                    name,
                    &format!("the {kind}'s {member}"),
                    text(&before[member]),
                    text(&after[member]),
                );
            }
            compare(self, name, before, after);
        }
        for (name, _) in added {
            self.add(ChangeKind::Compatible, ITEM_KEPT, name, kind, &format!("the {kind} is new"));
        }
    }

    fn tool(&mut self, name: &str, old: &Value, new: &Value) {
        self.schemas(name, Side::Input, &input_schema(old), &input_schema(new));
        let (before, after) = (&old["outputSchema"], &new["outputSchema"]);
        match (before.is_null(), after.is_null()) {
            (false, false) => self.schemas(name, Side::Output, before, after),
            (false, true) => {
                self.add(ChangeKind::Breaking, OUTPUT_KEPT, name, "", "its outputSchema is gone")
            }
            (true, false) => {
                self.add(ChangeKind::Compatible, OUTPUT_KEPT, name, "", "its outputSchema is new")
            }
            (true, true) => {}
        }
        self.hints(name, &old["annotations"], &new["annotations"]);
        self.task_support(name, old, new);
    }

    fn hints(&mut self, name: &str, old: &Value, new: &Value) {
        let is_read_only = old["readOnlyHint"] == true || new["readOnlyHint"] == true;
        for (hint, safer) in HINTS {
            // These two mean nothing for a tool that only reads.
            let is_moot = is_read_only && matches!(hint, "destructiveHint" | "idempotentHint");
            let (was_safe, is_safe) = (old[hint] == safer, new[hint] == safer);
            if was_safe != is_safe && !is_moot {
                let kind = if was_safe { ChangeKind::Breaking } else { ChangeKind::Compatible };
                let value = if is_safe { safer } else { !safer };
                let unsaid = if new[hint].is_null() { ", as it is left out" } else { "" };
                self.add(kind, HINTS_KEPT, name, hint, &format!("{hint} is now {value}{unsaid}"));
            }
        }
    }

    fn task_support(&mut self, name: &str, old: &Value, new: &Value) {
        let [before, after] =
            [old, new].map(|tool| tool["execution"]["taskSupport"].as_str().unwrap_or("forbidden"));
        if before != after {
            let kind = if after == "optional" { ChangeKind::Compatible } else { ChangeKind::Breaking };
            let message = format!("calling it as a task was {before}, and is now {after}");
            self.add(kind, INPUT_KEPT, name, "taskSupport", &message);
        }
    }

    fn prompt(&mut self, name: &str, old: &Value, new: &Value) {
        self.schemas(name, Side::Input, &arguments_schema(old), &arguments_schema(new));
    }

    fn template(&mut self, name: &str, old: &Value, new: &Value) {
        let (before, after) = (&old["mimeType"], &new["mimeType"]);
        if before != after {
            let kind = if before.is_null() { ChangeKind::Compatible } else { ChangeKind::Undecided };
            self.add(
                kind,
                OUTPUT_KEPT,
                name,
                "mimeType",
                &format!("its mimeType was {before}, and is now {after}"),
            );
        }
    }

    fn schemas(&mut self, name: &str, side: Side, old: &Value, new: &Value) {
        if old == new {
            return;
        }
        let rule = if side == Side::Input { INPUT_KEPT } else { OUTPUT_KEPT };
        for SchemaChange { kind, detail, message } in schema::changes(side, old, new) {
            self.add(kind, rule, name, &detail, &message);
        }
        for (place, before, after) in schema::descriptions(side, old, new) {
            self.wording(name, &format!("the description of {place}"), &before, &after);
        }
    }

    fn wording(&mut self, subject: &str, what: &str, old: &str, new: &str) {
        if let Some(change) = Change::of_wording(subject, what, old, new) {
            self.0.push(Difference { change, rule: ITEM_KEPT, detail: what.to_owned() });
        }
    }
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn are_alike(old: &Value, new: &Value) -> bool {
    let has_arguments = old["inputSchema"]["properties"].as_object().is_some_and(|all| !all.is_empty());
    old["description"].is_string() && old["description"] == new["description"]
        || has_arguments && old["inputSchema"] == new["inputSchema"]
}

/// The name of a variable is part of the URI only in a query or a path parameter.
fn are_same_uris(left: &str, right: &str) -> bool {
    static VARIABLE: LazyLock<Regex> = LazyLock::new(|| regex(r"\{([+#./]?)\w+(\*?)\}"));
    VARIABLE.replace_all(left, "{${1}${2}}") == VARIABLE.replace_all(right, "{${1}${2}}")
}

/// Arguments are an object, whether or not the schema says so.
fn input_schema(tool: &Value) -> Value {
    let mut schema = tool["inputSchema"].as_object().cloned().unwrap_or_default();
    schema.insert("type".to_owned(), "object".into());
    schema.into()
}

fn arguments_schema(prompt: &Value) -> Value {
    let (mut properties, mut required) = (Map::new(), Vec::new());
    for argument in prompt["arguments"].as_array().into_iter().flatten() {
        let name = text(&argument["name"]);
        properties.insert(
            name.to_owned(),
            json!({"type": "string", "description": text(&argument["description"])}),
        );
        if argument["required"] == true && !required.contains(&name) {
            required.push(name);
        }
    }
    json!({"type": "object", "properties": properties, "required": required})
}
