use proptest::{
    prelude::Rng,
    test_runner::{RngAlgorithm, TestRng},
};
use serde_json::{Value, json};

use super::{Side, changes, descriptions};
use crate::{
    report::changes::ChangeKind,
    spec::json_schema::{self, Validation},
};

/// A schema whose one optional member `a` is `field`. Its `$defs` move to the top.
fn with_a(mut field: Value) -> Value {
    let definitions = field.as_object_mut().and_then(|members| members.remove("$defs"));
    json!({"type": "object", "properties": {"a": field}, "$defs": definitions.unwrap_or(json!({}))})
}

fn told(side: Side, old: &Value, new: &Value) -> Vec<String> {
    changes(side, old, new)
        .iter()
        .map(|change| format!("{}: {}", change.kind.as_str(), change.message))
        .collect()
}

fn object(properties: Value, required: &[&str]) -> Value {
    json!({"type": "object", "properties": properties, "required": required, "additionalProperties": false})
}

fn tagged(tag: &str, member: &str) -> Value {
    object(json!({"kind": {"const": tag}, member: {"type": "number"}}), &["kind", member])
}

#[test]
fn another_spelling_is_no_change() {
    let tree = |name: &str| {
        let own = json!({"$ref": format!("#/$defs/{name}")});
        let node = object(json!({"children": {"type": "array", "items": own}}), &[]);
        json!({"$ref": own["$ref"], "$defs": {name: node}})
    };
    let (text, nothing) = (json!({"type": "string"}), json!({"type": "null"}));
    for (old, new) in [
        (json!({"anyOf": [text, nothing], "default": null}), json!({"type": ["null", "string"]})),
        (json!({"oneOf": [text, nothing]}), json!({"anyOf": [nothing, text]})),
        (json!({"enum": ["x", "y"]}), json!({"type": "string", "anyOf": [{"const": "y"}, {"const": "x"}]})),
        (json!({"type": "boolean"}), json!({"enum": [true, false]})),
        (json!({"$ref": "#/$defs/a%20b", "$defs": {"a b": text}}), text.clone()),
        (
            json!({"allOf": [text, {"maxLength": 3}]}),
            json!({"type": "string", "maxLength": 3, "minLength": 0}),
        ),
        (json!({"type": "integer", "exclusiveMinimum": 0}), json!({"type": "integer", "minimum": 1.0})),
        (json!({"type": "integer"}), json!({"type": "integer", "maximum": 9007199254740991_u64})),
        (json!({"type": "integer", "minimum": 1, "maximum": 2}), json!({"enum": [1, 2]})),
        (json!({"type": "array", "items": [text]}), json!({"type": "array", "prefixItems": [text]})),
        (
            json!({"oneOf": [tagged("x", "r"), tagged("y", "s")]}),
            json!({"anyOf": [tagged("y", "s"), tagged("x", "r")]}),
        ),
        (
            json!({"type": "object", "additionalProperties": text}),
            json!({"type": "object", "additionalProperties": text, "propertyNames": text}),
        ),
        (tree("Node"), tree("Tree")),
    ] {
        let (mut old, new) = (with_a(old), with_a(new));
        if old["properties"]["a"]["items"].is_array() {
            old["$schema"] = "http://json-schema.org/draft-07/schema#".into();
        }
        for side in [Side::Input, Side::Output] {
            assert_eq!(told(side, &old, &new), [""; 0], "{old} to {new}");
            assert_eq!(told(side, &new, &old), [""; 0], "{new} to {old}");
        }
    }
}

#[test]
fn an_input_that_takes_less_is_breaking_and_has_an_example() {
    let list = |item: Value| json!({"type": "array", "items": item});
    for (old, new, expected) in [
        (json!({"enum": ["x", "y"]}), json!({"enum": ["x"]}), r#"`a` can no longer be "y"; {"a":"y"}"#),
        (
            json!({"type": ["string", "null"]}),
            json!({"type": "string"}),
            r#"`a` can no longer be null; {"a":null}"#,
        ),
        (
            json!({"type": "string"}),
            json!({"type": "number"}),
            r#"`a` can no longer be a string; {"a":"test"}"#,
        ),
        (
            json!({"type": "string"}),
            json!({"enum": ["x"]}),
            r#"`a` can no longer be other than "x"; {"a":"test"}"#,
        ),
        (
            json!({"type": "number"}),
            json!({"type": "integer"}),
            r#"`a` can no longer be a fraction; {"a":1.5}"#,
        ),
        (
            json!({"type": "integer", "maximum": 50}),
            json!({"type": "integer", "maximum": 9}),
            r#"`a` now has the maximum 9; {"a":10}"#,
        ),
        (
            json!({"type": "string"}),
            json!({"type": "string", "minLength": 1}),
            r#"`a` now has the minLength 1; {"a":""}"#,
        ),
        (
            json!({"type": "string"}),
            json!({"type": "string", "pattern": "^[0-9]+$"}),
            r#"`a` has a new or changed `pattern`; {"a":"test"}"#,
        ),
        (
            list(object(json!({"id": {"type": "integer"}}), &[])),
            list(object(json!({"id": {"type": "integer"}}), &["id"])),
            r#"`a[].id` is now required; {"a":[{}]}"#,
        ),
        (
            json!({"oneOf": [tagged("x", "r"), tagged("y", "s")]}),
            tagged("x", "r"),
            r#"`a.kind` can no longer be "y"; {"a":{"kind":"y","s":1}}"#,
        ),
        (
            json!({"type": "object"}),
            json!({"type": "object", "additionalProperties": {"not": {"type": "null"}}}),
            r#"`a.*` can no longer be null; {"a":{"key":null}}"#,
        ),
    ] {
        let (old, new) = (with_a(old), with_a(new));
        assert_eq!(told(Side::Input, &old, &new)[0], format!("breaking: the argument {expected} was valid"));
        // What an input no longer takes, an output no longer gives.
        let of_output = changes(Side::Output, &new, &old);
        assert_eq!(of_output[0].kind, ChangeKind::Breaking, "{new} to {old}");
    }
}

#[test]
fn members_may_come_and_may_not_go() {
    let text = json!({"type": "string"});
    let one = object(json!({"a": text}), &["a"]);
    let (optional, required) = (json!({"a": text, "b": text}), ["a", "b"]);
    let (optional, required) = (object(optional.clone(), &["a"]), object(optional, &required));
    for (side, old, new, expected) in [
        (Side::Input, &one, &optional, "compatible: the argument `b` is new"),
        (
            Side::Input,
            &one,
            &required,
            r#"breaking: the argument `b` is now required; {"a":"test"} was valid"#,
        ),
        (
            Side::Input,
            &optional,
            &one,
            r#"breaking: the argument `b` is gone; {"a":"test","b":"test"} was valid"#,
        ),
        (Side::Input, &required, &optional, "compatible: the argument `b` is no longer required"),
        (Side::Output, &one, &required, "compatible: the result's `b` is new"),
        (Side::Output, &optional, &required, "compatible: the result's `b` is now required"),
        (Side::Output, &required, &one, "breaking: the result's `b` is gone"),
        (
            Side::Output,
            &required,
            &optional,
            r#"breaking: the result's `b` is no longer required; {"a":"test"} is now valid"#,
        ),
    ] {
        assert_eq!(told(side, old, new), [expected]);
    }
}

#[test]
fn what_cannot_be_decided_is_said_to_be_so() {
    let number = |low: i32, high: i32| json!({"type": "number", "minimum": low, "maximum": high});
    for (old, new) in [
        (json!({"type": "string", "pattern": "^a+$"}), json!({"type": "string", "pattern": "^aa*$"})),
        (json!({"type": "string"}), json!({"type": "string", "format": "email"})),
        (number(0, 9), json!({"anyOf": [number(0, 5), number(5, 9)]})),
        (json!({"$ref": "https://example.invalid/one"}), json!({"$ref": "https://example.invalid/two"})),
        (json!({"type": "string"}), json!({"$ref": "#/properties/a"})),
    ] {
        let found = changes(Side::Input, &with_a(old), &with_a(new.clone()));
        assert_eq!(Vec::from_iter(found.iter().map(|it| it.kind)), [ChangeKind::Undecided], "{new}");
    }
}

#[test]
fn descriptions_and_defaults_are_found_through_references_and_a_member_is_no_keyword() {
    let schema = |description: &str, default: u32| {
        let field = json!({"type": "integer", "description": description, "default": default});
        let item = object(json!({"description": field, "enum": {"type": "string"}}), &[]);
        with_a(json!({"type": "array", "items": {"$ref": "#/$defs/item"}, "$defs": {"item": item}}))
    };
    let (old, new) = (schema("Old", 1), schema("New", 2));
    let reworded = descriptions(Side::Input, &old, &new).into_iter().filter(|(_, old, new)| old != new);
    assert_eq!(
        Vec::from_iter(reworded),
        [("the argument `a[].description`".into(), "Old".into(), "New".into())]
    );
    assert_eq!(
        told(Side::Input, &old, &new),
        ["compatible: the default of the argument `a[].description` was 1, and is now 2"]
    );
}

/// Makes small schemas from a list of choices, so that changing one choice gives a near relative.
struct Choices(std::vec::IntoIter<u32>);

impl Choices {
    fn below(&mut self, count: u32) -> u32 {
        self.0.next().unwrap_or_default() % count
    }

    fn schema(&mut self, depth: u32) -> Value {
        match self.below(if depth == 0 { 6 } else { 10 }) {
            0 => json!({"type": "null"}),
            1 => json!({"enum": scalars()[self.below(6) as usize..][..=self.below(4) as usize]}),
            2 => self.limited("integer", &["minimum", "exclusiveMaximum", "multipleOf"]),
            3 => self.limited("number", &["exclusiveMinimum", "maximum"]),
            4 => self.limited("string", &["minLength", "maxLength"]),
            5 => json!({"type": "string", "pattern": (["^a", "b$"][self.below(2) as usize])}),
            6 => {
                let mut list = self.limited("array", &["minItems", "maxItems"]);
                list["items"] = self.schema(depth - 1);
                list
            }
            7 => self.object(depth - 1),
            _ => {
                json!({(["anyOf", "oneOf"][self.below(2) as usize]): [self.schema(depth - 1), self.schema(depth - 1)]})
            }
        }
    }

    fn limited(&mut self, kind: &str, keywords: &[&str]) -> Value {
        let mut schema = json!({"type": kind});
        for keyword in keywords {
            if let limit @ 1..=3 = self.below(6) {
                schema[keyword] = limit.into();
            }
        }
        schema
    }

    fn object(&mut self, depth: u32) -> Value {
        let mut schema =
            json!({"type": "object", "properties": {}, "additionalProperties": self.below(2) == 0});
        let mut required = Vec::new();
        for name in ["a", "b"] {
            let (presence, member) = (self.below(4), self.schema(depth));
            if presence > 0 {
                schema["properties"][name] = member;
                required.extend((presence == 3).then_some(name));
            }
        }
        schema["required"] = required.into();
        schema
    }
}

fn scalars() -> [Value; 14] {
    json!([null, true, 0, 1, "a", "ab", 2, 2.5, "", "bbbb", 3, 4, 0.5, -6])
        .as_array()
        .unwrap()
        .clone()
        .try_into()
        .unwrap()
}

fn is_valid(schema: &Value, value: &Value) -> bool {
    json_schema::violation(schema, value) == Validation::Valid
}

/// Values that `schema` takes, with no member that it does not declare.
fn values_of(schema: &Value) -> Vec<Value> {
    let mut values = if let Some(choices) = schema["anyOf"].as_array().or(schema["oneOf"].as_array()) {
        choices.iter().flat_map(values_of).collect()
    } else if let Some(properties) = schema["properties"].as_object() {
        let mut objects = vec![json!({})];
        for (name, member) in properties {
            let (others, values) = (objects.clone(), values_of(member));
            for (index, value) in values.iter().enumerate() {
                // Each value of each member once, beside the others in turn.
                for position in (index..others.len()).step_by(values.len()).chain([others.len() - 1]) {
                    let mut object = others[position].clone();
                    object[name] = value.clone();
                    objects.push(object);
                }
            }
        }
        objects
    } else if schema["type"] == "array" {
        let items = values_of(&schema["items"]);
        items
            .iter()
            .flat_map(|item| (1..5).map(move |length| json!(vec![item; length])))
            .chain([json!([])])
            .collect()
    } else {
        scalars().to_vec()
    };
    let validator = jsonschema::validator_for(schema).unwrap();
    values.retain(|value| validator.is_valid(value));
    values
}

#[test]
fn a_change_called_compatible_never_rejects_what_the_old_schema_took() {
    let mut random = TestRng::from_seed(RngAlgorithm::ChaCha, &[16; 32]);
    let (mut compatible, mut breaking) = (0, 0);
    for _ in 0..1_000 {
        let mut choices: Vec<u32> = (0..40).map(|_| random.next_u32()).collect();
        let old = Choices(choices.clone().into_iter()).object(2);
        choices[random.next_u32() as usize % 16] = random.next_u32();
        let new = Choices(choices.into_iter()).object(2);
        if old == new {
            continue;
        }
        if changes(Side::Input, &old, &new).iter().all(|change| change.kind == ChangeKind::Compatible) {
            compatible += 1;
            for value in values_of(&old) {
                assert!(is_valid(&new, &value), "{value} under {old}, and then {new}");
            }
        } else {
            breaking += 1;
        }
    }
    assert!(compatible > 60 && breaking > 60, "{compatible} compatible, {breaking} not");
}

#[test]
fn a_member_that_a_map_now_declares_may_take_less() {
    let old = json!({"type": "object", "additionalProperties": {"type": "string"}});
    let mut new = old.clone();
    new["properties"] = json!({"limit": {"type": "integer"}});
    assert!(changes(Side::Input, &old, &new).iter().any(|change| change.kind == ChangeKind::Breaking));
}

#[test]
fn a_schema_that_multiplies_at_each_level_is_left_undecided() {
    let level = |depth: usize| json!({"$ref": format!("#/$defs/d{depth}")});
    let mut definitions = json!({"d12": {"type": "string"}});
    for depth in 0..12 {
        definitions[format!("d{depth}")] = json!({"allOf": vec![level(depth + 1); 10]});
    }
    let (old, new) =
        (with_a(json!({"type": "string"})), with_a(json!({"allOf": [level(0)], "$defs": definitions})));
    assert_eq!(
        Vec::from_iter(changes(Side::Input, &old, &new).iter().map(|it| it.kind)),
        [ChangeKind::Undecided]
    );
}
