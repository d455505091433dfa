use serde_json::{Value, json};

use super::{Arguments, Generator, Invented, KnownValues, Operation, uri_template};
use crate::spec::Revision;

const MARKER: &str = "mcp-conform-1125";

fn tool(name: &str, hints: Value, properties: Value, required: &[&str]) -> Operation {
    let schema = json!({"type": "object", "properties": properties, "required": required});
    Operation::tool(&json!({"name": name, "inputSchema": schema, "annotations": hints}))
}

fn reader(name: &str, properties: Value, required: &[&str]) -> Operation {
    tool(name, json!({"readOnlyHint": true}), properties, required)
}

fn writer(name: &str, properties: Value, required: &[&str]) -> Operation {
    tool(name, json!({}), properties, required)
}

fn generator<'a>(operation: &'a Operation, known: &'a KnownValues) -> Generator<'a> {
    Generator::new(operation, known, None, Revision::V2025_11_25)
}

fn plain(operation: &Operation, known: &KnownValues) -> Arguments {
    generator(operation, known).plain()
}

/// The plain call and its variations.
fn calls(generator: &Generator) -> Vec<Value> {
    let plain = generator.plain().value;
    let variations = generator.variations(&plain).into_iter().map(|arguments| arguments.value);
    [plain.clone()].into_iter().chain(variations).collect()
}

fn text(text: impl ToString) -> Value {
    json!({"content": [{"type": "text", "text": text.to_string()}]})
}

fn learned(results: &[(&Operation, Value)]) -> KnownValues {
    let mut known = KnownValues::default();
    for (operation, result) in results {
        let arguments = plain(operation, &known).value;
        known.learn(operation, &arguments, false, result);
    }
    known
}

fn wide_properties() -> Value {
    json!({
        "query": {"type": "string"},
        "sort": {"enum": ["new", "old", "top"]},
        "tags": {"anyOf": [{"type": "array", "items": {"type": "string"}}, {"type": "null"}]},
        "limit": {"type": "integer", "minimum": 1, "maximum": 50},
        "size": {"type": "integer", "maximum": 5_000_000},
        "force": {"type": "boolean"},
        "dry_run": {"type": "boolean", "default": true},
        "at": {"oneOf": [{"type": "number"}, {"type": "object", "properties": {"day": {"const": 3}}}]},
    })
}

#[test]
fn a_read_only_tool_gets_each_optional_arm_enum_value_and_edge() {
    let (search, known) = (reader("search", wide_properties(), &["query"]), KnownValues::default());
    let calls = calls(&generator(&search, &known));
    assert_eq!(calls[0], json!({"query": "test"}));
    for (name, values) in [
        ("query", json!(["", "Zoë 日本語 🙂"])),
        ("sort", json!(["new", "old", "top"])),
        ("tags", json!([["test"], [], null])),
        ("limit", json!([1, 50])),
        ("force", json!([false, true])),
        ("at", json!([1, {}, {"day": 3}])),
    ] {
        for value in values.as_array().unwrap() {
            assert!(calls.iter().any(|call| call.get(name) == Some(value)), "no {name}: {value}");
        }
    }
    assert_eq!(calls.last().unwrap().as_object().unwrap().len(), 8);
    assert!(calls.len() <= 33 && calls.iter().all(|call| search.takes(call)));

    let large = generator(&search, &known).large_numbers(&calls[0]);
    assert_eq!(large[0].value, json!({"query": "test", "size": 5_000_000}));
}

#[test]
fn a_tool_that_may_write_gets_no_empty_text_large_number_or_turned_flag() {
    let (send, known) = (writer("send", wide_properties(), &["query"]), KnownValues::default());
    let calls = calls(&generator(&send, &known));
    assert!((8..=13).contains(&calls.len()), "{calls:?}");
    for call in &calls {
        assert!(call["query"].as_str().unwrap().starts_with(MARKER), "{call}");
        assert!(call.get("force").is_none() && call["dry_run"] != false, "{call}");
        assert!(!call.to_string().contains(r#""""#) && call["size"].as_i64() < Some(100), "{call}");
    }
    assert!(generator(&send, &known).large_numbers(&calls[0]).is_empty());
}

#[test]
fn a_destructive_tool_gets_only_what_it_requires() {
    let known = KnownValues::default();
    for destructive in [
        tool("tidy", json!({"destructiveHint": true}), wide_properties(), &["query"]),
        writer("purgeNotes", wide_properties(), &["query"]),
    ] {
        assert_eq!(calls(&generator(&destructive, &known)), [json!({"query": MARKER})]);
    }
}

#[test]
fn the_users_arguments_are_never_changed() {
    let (given, known) = (json!({"query": "mine"}), KnownValues::default());
    let with_given =
        |operation| calls(&Generator::new(operation, &known, Some(&given), Revision::V2025_11_25));
    let (search, send) =
        (reader("search", wide_properties(), &["query"]), writer("send", wide_properties(), &["query"]));
    assert_eq!(with_given(&send), std::slice::from_ref(&given));
    let calls = with_given(&search);
    assert!(calls.len() > 10 && calls.iter().all(|call| call["query"] == "mine"));
}

#[test]
fn an_id_is_carried_from_any_form_of_result() {
    let list = reader("list_notes", json!({}), &[]);
    let get = reader("get_note", json!({"noteId": {"type": "integer"}}), &["noteId"]);
    for result in [
        json!({"structuredContent": {"notes": [{"id": 7, "folder": {"id": 2}}]}}),
        text(json!([{"folder_id": 2, "id": "7"}])),
        text(json!({"data": {"note_ids": [7]}})),
        text("Folder id 2 has:\n- note #7, of today"),
    ] {
        let arguments = plain(&get, &learned(&[(&list, result.clone())]));
        assert_eq!(arguments, Arguments::new(json!({"noteId": 7}), Invented::Nothing), "{result}");
    }
    assert_eq!(plain(&get, &KnownValues::default()).invented, Invented::Id);
}

#[test]
fn a_list_of_names_feeds_the_argument_of_that_entity() {
    let known = learned(&[(&reader("list_tables", json!({}), &[]), text(json!(["users"])))]);
    for argument in ["table", "table_name", "name"] {
        let describe = reader("describe_table", json!({argument: {"type": "string"}}), &[argument]);
        assert_eq!(plain(&describe, &known).value, json!({argument: "users"}));
    }
}

#[test]
fn a_record_that_is_unlike_the_first_is_tried_however_late_it_comes() {
    let mut notes: Vec<Value> = (1..=30).map(|id| json!({"id": id, "owner": "a"})).collect();
    notes.push(json!({"id": 31, "owner": null}));
    let known = learned(&[(&reader("list_notes", json!({}), &[]), text(json!(notes)))]);
    let get = reader("get_note", json!({"id": {"type": "integer"}}), &["id"]);
    assert!(calls(&generator(&get, &known)).contains(&json!({"id": 31})));
}

#[test]
fn a_tool_that_may_write_gets_only_the_id_of_what_we_created() {
    let list = reader("list_notes", json!({}), &[]);
    let create = writer("create_note", json!({"title": {"type": "string"}}), &["title"]);
    let id = json!({"id": {"type": "integer", "minimum": 1, "examples": [1]}});
    let (delete, delete_folder) =
        (writer("delete_note", id.clone(), &["id"]), writer("delete_folder", id, &["id"]));
    let listed = (&list, text(json!([{"id": 1}])));
    let unused = json!({"id": i32::MAX});

    for (created, expected) in [
        (json!({"id": 9, "folder_id": 2}), json!({"id": 9})),
        (json!({"folder": {"id": 2}, "note": {"id": 9}}), json!({"id": 9})),
        (json!("Created note 9 in folder 2"), json!({"id": 9})),
        (json!({"id": 1}), unused.clone()),
        (json!({"parent": {"note_id": 3}, "parent_note_id": 3}), unused.clone()),
        (json!({"id": 2, "notes": [{"id": 3}]}), unused.clone()),
        (json!("Added to folder id 2"), unused.clone()),
        (json!("Created note 10:30 stand-up"), unused.clone()),
    ] {
        let result = created.as_str().map_or_else(|| text(&created), text);
        let known = learned(&[listed.clone(), (&create, result)]);
        assert_eq!(plain(&delete, &known).value, expected, "{created}");
        assert_eq!(plain(&delete_folder, &known).value, unused, "{created}");
    }
}

#[test]
fn what_a_writing_tool_gets_in_place_of_an_id_names_nothing_that_exists() {
    for (name, field, expected) in [
        ("path", json!({"type": "string", "default": "."}), json!(MARKER)),
        ("ticket_id", json!({"type": "string", "pattern": "^TCK-[1-9][0-9]*$"}), json!("TCK-2147483647")),
        ("index", json!({"type": "integer", "minimum": 0}), json!(i32::MAX)),
    ] {
        let remove = writer("remove", json!({name: field}), &[name]);
        assert_eq!(plain(&remove, &KnownValues::default()).value[name], expected);
    }
}

#[test]
fn a_schema_that_holds_itself_has_few_variations() {
    let tree = reader(
        "walk",
        json!({"left": {"$ref": "#"}, "right": {"$ref": "#"}, "all": {"type": "array", "items": {"$ref": "#"}}}),
        &[],
    );
    assert!(calls(&generator(&tree, &KnownValues::default())).len() <= 33);
}

#[test]
fn a_template_is_filled_in_and_read_back() {
    let template = "notes://{folder}/{id}{?fields,page}";
    let values = json!({"folder": "a b", "id": "7"});
    assert_eq!(uri_template::expand_with(template, &values), "notes://a%20b/7");
    assert_eq!(uri_template::match_uri(template, "notes://a%20b/7"), Some(values));
    assert_eq!(uri_template::match_uri(template, "notes://7"), None);
    let with_page = json!({"folder": "a", "id": "7", "page": "2"});
    assert_eq!(uri_template::expand_with(template, &with_page), "notes://a/7?page=2");
}

#[test]
fn an_amount_is_not_made_as_large_as_an_unused_id() {
    let (any, positive) = (json!({"type": "integer"}), json!({"type": "integer", "minimum": 1}));
    for (tool, name, field, expected) in [
        ("add_credits", "credits", &any, json!(1)),
        ("subtract_days", "days", &positive, json!(1)),
        ("set_volume", "volume", &positive, json!(1)),
        ("change_volume", "volume", &any, json!(0)),
        ("factorial", "number", &any, json!(0)),
        ("close_issue", "issue", &any, json!(0)),
        ("close_issue", "number", &positive, json!(i32::MAX)),
        ("delete_notes", "notes", &json!({"type": "array", "items": positive}), json!([i32::MAX])),
    ] {
        let operation = writer(tool, json!({name: field}), &[name]);
        let sent = calls(&generator(&operation, &KnownValues::default()));
        assert_eq!(sent, [json!({name: expected})], "{tool}");
    }
}

#[test]
fn an_example_in_a_description_is_used_where_it_can_do_no_harm() {
    for (description, read, written) in [
        ("First day, e.g., '2024-01-01'", "2024-01-01", "2024-01-01"),
        ("A statement such as `DROP TABLE users`", "DROP TABLE users", MARKER),
        ("Where to connect, for example \"db.example.com\"", "test", MARKER),
    ] {
        let properties = json!({"input": {"type": "string", "description": description}});
        let value = |operation| plain(&operation, &KnownValues::default()).value["input"].clone();
        assert_eq!(value(reader("check", properties.clone(), &["input"])), read);
        assert_eq!(value(writer("apply", properties, &["input"])), written);
    }
}

#[test]
fn a_tool_that_may_write_gets_a_described_setting_and_no_described_thing() {
    for (tool, argument, description, expected) in [
        ("convert", "to_format", "Target format: hex, rgb, hsl.", "hex"),
        ("analyze", "operation", "Operation (mean, median, etc.)", "mean"),
        ("governor", "delay", "The delay, default is \"1 day\"", "1 day"),
        ("calculate_expression", "expression", "", "2 - 2"),
        ("manage", "operation", "One of these: delete, archive", MARKER),
        ("purge", "older_than", "For example \"30 days\"", MARKER),
        ("notify", "channel", "Where to post (general, random)", MARKER),
        ("convert", "format", "Note: however, this is free text", MARKER),
    ] {
        let properties = json!({argument: {"type": "string", "description": description}});
        let arguments = plain(&writer(tool, properties, &[argument]), &KnownValues::default()).value;
        assert_eq!(arguments[argument], expected, "{description}");
    }
}

#[test]
fn a_value_that_the_server_has_shown_goes_before_an_example_and_after_a_default() {
    let known = learned(&[(&reader("list_vaults", json!({}), &[]), text(json!({"vaults": ["notes"]})))]);
    for (keyword, value, expected) in
        [("examples", json!(["work"]), "notes"), ("default", json!("main"), "main")]
    {
        let field = json!({"type": "string", keyword: value});
        let search = reader("search_notes", json!({"vault": field}), &["vault"]);
        assert_eq!(plain(&search, &known).value["vault"], expected);
    }
}

#[test]
fn a_wide_recursive_union_is_varied_within_bounds() {
    let members =
        Value::from_iter((0..30).map(|number| (format!("m{number}"), json!({"$ref": "#/properties/node"}))));
    let node = json!({"anyOf": vec![json!({"type": "object", "properties": members}); 8]});
    let (operation, known) = (reader("walk", json!({"node": node}), &[]), KnownValues::default());
    let generator = generator(&operation, &known);
    assert!(calls(&generator).len() > 1 && generator.steps.get() < 10_000);
}
