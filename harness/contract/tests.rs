use serde_json::{Value, json};

use super::{Contract, Offer, differences, file};
use crate::spec::Revision;

/// A contract from the members of its file, in 2025-06-18 and 2025-11-25 unless they say otherwise.
fn contract(members: Value) -> Contract {
    let mut stored = json!({
        "format_version": 1, "kind": "contract", "revisions": ["2025-06-18", "2025-11-25"],
        "capabilities": [], "tools": {}, "prompts": {}, "templates": {},
    });
    stored.as_object_mut().unwrap().extend(members.as_object().unwrap().clone());
    file::parse(&stored.to_string()).unwrap()
}

fn told(old: Value, new: Value) -> Vec<String> {
    let found = differences(&contract(old), &contract(new)).into_iter().map(|difference| difference.change);
    found
        .map(|it| format!("{} {}: {}{}", it.kind.as_str(), it.subject, it.message, it.diff.concat()))
        .collect()
}

#[test]
fn a_hint_is_compared_by_what_it_means() {
    let tool = |hints: Value| json!({"tools": {"t": {"annotations": hints}}});
    for (old, new, expected) in [
        (
            json!({"readOnlyHint": true}),
            json!({}),
            &["breaking t: readOnlyHint is now false, as it is left out"][..],
        ),
        (
            json!({"destructiveHint": false}),
            json!({"destructiveHint": true}),
            &["breaking t: destructiveHint is now true"],
        ),
        (json!({}), json!({"openWorldHint": false}), &["compatible t: openWorldHint is now false"]),
        (json!({}), json!({"destructiveHint": true, "readOnlyHint": false}), &[]),
        (json!({"readOnlyHint": true, "idempotentHint": true}), json!({"readOnlyHint": true}), &[]),
    ] {
        assert_eq!(told(tool(old), tool(new)), expected);
    }
}

#[test]
fn what_goes_is_breaking_and_what_comes_is_not() {
    let prompt = |required: bool| json!({"arguments": [{"name": "topic", "required": required}]});
    let old = json!({
        "capabilities": ["logging", "resources", "resources.subscribe", "tools", "tools.listChanged"],
        "tools": {"find": {"description": "Finds a note."}, "sum": {"description": "Adds. Is quick.", "outputSchema": {}}},
        "prompts": {"ask": prompt(false)},
        "templates": {"note://{id}": {}, "tag://{?name}": {}},
    });
    let new = json!({
        "revisions": ["2025-11-25", "2026-07-28"],
        "capabilities": ["logging", "prompts", "tools"],
        "tools": {"search": {"description": "Finds a note."}, "sum": {"description": "Adds.\n  Is slow."}},
        "prompts": {"ask": prompt(true)},
        "templates": {"note://{noteId}": {}, "tag://{?label}": {}},
    });
    let expected = [
        "breaking 2025-06-18: the revision is no longer spoken",
        "breaking ask: the argument `topic` is now required; {} was valid",
        "breaking find: the tool is gone; `search` looks like its new name",
        "breaking resources: the capability is no longer declared",
        "breaking sum: its outputSchema is gone",
        "breaking tag://{?name}: the template is gone",
        "breaking tools.listChanged: the capability is no longer declared",
        "compatible 2026-07-28: the revision is new",
        "compatible note://{id}: its variables have other names, as in `note://{noteId}`",
        "compatible prompts: the capability is new",
        "compatible search: the tool is new",
        "compatible tag://{?label}: the template is new",
        "reworded sum: the tool's description- Is quick.+ Is slow.",
    ];
    assert_eq!(told(old, new), expected);
}

#[test]
fn a_revision_that_differs_is_stored_and_compared_by_itself() {
    let both = json!({"tools": {"a": {}, "b": {}}});
    let lacking = json!({"tools": both["tools"], "older": {"2025-06-18": {"tools": {"b": null, "c": {}}}}});
    let stored = contract(lacking.clone());
    let names = |offer: &Offer| Vec::from_iter(offer.tools.keys().cloned()).concat();
    assert_eq!([Revision::V2025_06_18, Revision::V2025_11_25].map(|it| names(&stored[&it])), ["ac", "ab"]);
    assert_eq!(file::parse(&file::to_json(&stored)), Ok(stored));
    let expected =
        ["breaking b: the tool is gone (in 2025-06-18)", "compatible c: the tool is new (in 2025-06-18)"];
    assert_eq!(told(both, lacking), expected);
}

#[test]
fn an_input_schema_that_gains_its_missing_type_is_no_change() {
    let tool = |schema: Value| json!({"tools": {"t": {"inputSchema": schema}}});
    assert_eq!(told(tool(json!({})), tool(json!({"type": "object"}))), [""; 0]);
}

#[test]
fn a_template_that_stays_is_not_taken_for_respelt() {
    let told =
        told(json!({"templates": {"a://{x}": {}}}), json!({"templates": {"a://{x}": {}, "a://{y}": {}}}));
    assert_eq!(told, ["compatible a://{y}: the template is new"]);
}
