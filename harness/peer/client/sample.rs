//! Values made from a JSON Schema: the plainest one that fits, and near misses of it.

use proptest::{
    strategy::{Strategy, ValueTree},
    test_runner::TestRunner,
};
use serde_json::{Map, Value, json};

use crate::spec::json_schema::{self, Validation, ecma};

/// Bounds the work on a recursive, wide or greedy schema.
const MAX_NODES: u32 = 500;
const MAX_DEPTH: u32 = 16;
const MAX_LENGTH: u64 = 4_096;
const MAX_UNFOLDINGS: usize = 64;

/// A calculator takes it, and as a filter it is false, so it selects nothing.
pub const FORMULA: &str = "2 - 2";

/// Given a member's name and schema, the value to use in place of the plainest one.
pub type Choose<'a> = &'a dyn Fn(&str, &Value) -> Option<Value>;

/// An object with what `schema` requires and no more. It may still miss a demanding schema.
pub fn valid(schema: &Value) -> Value {
    let value = property(schema, schema, "");
    if value.is_object() { value } else { json!({}) }
}

/// A value for one property of `root`.
pub fn property(root: &Value, schema: &Value, name: &str) -> Value {
    chosen(root, schema, name, &|_, _| None)
}

/// The same, with the values that `choose` gives at any depth.
pub fn chosen(root: &Value, schema: &Value, name: &str, choose: Choose) -> Value {
    Sampler { root, choose, nodes: 0 }.value(schema, name, 0)
}

/// One schema for each arm of the unions in `schema`, with no `$ref` or combinator at its top.
pub fn arms(root: &Value, schema: &Value) -> Vec<Value> {
    let (mut found, mut pending) = (Vec::new(), vec![schema.clone()]);
    for _ in 0..MAX_UNFOLDINGS {
        let Some(schema) = pending.pop() else { break };
        match unfolded(root, &schema) {
            Some(parts) => pending.extend(parts.into_iter().rev()),
            None => found.push(schema),
        }
    }
    found
}

/// `schema` with one local `$ref`, combinator or list of types folded into it, once for each arm.
/// `None` if it has none.
fn unfolded(root: &Value, schema: &Value) -> Option<Vec<Value>> {
    let mut rest = schema.as_object()?.clone();
    if let Some(reference) = rest.remove("$ref") {
        let target = reference.as_str().and_then(|text| root.pointer(text.strip_prefix('#')?));
        return Some(vec![merged(rest, target)]);
    }
    if let Some(all) = rest.remove("allOf") {
        return Some(vec![merged(rest, all.as_array().into_iter().flatten())]);
    }
    let choices = match rest.remove("anyOf").or_else(|| rest.remove("oneOf")) {
        Some(choices) => choices.as_array()?.clone(),
        None => rest.remove("type")?.as_array()?.iter().map(|kind| json!({"type": kind})).collect(),
    };
    // They fit one arm at most.
    rest.remove("default");
    rest.remove("examples");
    Some(choices.iter().take(MAX_UNFOLDINGS).map(|choice| merged(rest.clone(), [choice])).collect())
}

fn merged<'a>(mut schema: Map<String, Value>, parts: impl IntoIterator<Item = &'a Value>) -> Value {
    for (keyword, value) in parts.into_iter().filter_map(Value::as_object).flatten() {
        match (schema.get_mut(keyword), value) {
            (Some(Value::Object(held)), Value::Object(more)) => held.extend(more.clone()),
            (Some(Value::Array(held)), Value::Array(more)) if keyword == "required" => {
                held.extend(more.clone())
            }
            (Some(_), _) => {}
            (None, _) => drop(schema.insert(keyword.clone(), value.clone())),
        }
    }
    Value::Object(schema)
}

/// An answer to an elicitation form in which every field has the wrong type.
pub fn mistyped_form(schema: &Value) -> Value {
    let fields = schema["properties"].as_object().into_iter().flatten();
    let wrong =
        |field: &Value| if field["type"] == "string" { json!(["mistyped"]) } else { json!("mistyped") };
    Value::Object(fields.map(|(name, field)| (name.clone(), wrong(field))).collect())
}

/// Arguments that break a schema in one way.
pub struct NearMiss {
    /// The schema keyword that is broken.
    pub keyword: &'static str,
    /// Completes "arguments …", as in "without the required `path`".
    pub description: String,
    pub arguments: Value,
}

/// At most one near miss of `arguments` for each kind of constraint. No coercion could repair any.
pub fn near_misses(schema: &Value, arguments: &Value) -> Vec<NearMiss> {
    let mut misses: Vec<NearMiss> = Vec::new();
    let mut offer = |keyword: &'static str, description: String, name: &str, value: Option<Value>| {
        let mut changed = arguments.as_object().cloned().unwrap_or_default();
        match value {
            Some(value) => changed.insert(name.to_owned(), value),
            None => changed.shift_remove(name),
        };
        let arguments = Value::Object(changed);
        if misses.iter().all(|miss| miss.keyword != keyword)
            && matches!(json_schema::violation(schema, &arguments), Validation::Invalid { .. })
        {
            misses.push(NearMiss { keyword, description, arguments });
        }
    };
    for (name, field) in schema["properties"].as_object().into_iter().flatten().take(20) {
        // Schema generators list a property with a default as required, though it may be left out.
        if arguments.get(name).is_some() && field.get("default").is_none() {
            offer("required", format!("without the required `{name}`"), name, None);
        }
        let foreign = if field["type"] == "object" { json!(7) } else { json!({"mistyped": [7]}) };
        offer("type", format!("with `{name}` of the wrong type"), name, Some(foreign));
        if field["enum"][0].is_string() {
            offer(
                "enum",
                format!("with `{name}` outside its enum"),
                name,
                Some(json!("mcp-conform-no-such-value")),
            );
        }
        for keyword in ["prefixItems", "items"] {
            if let Some(first) = field[keyword].get(0) {
                let mut tuple = property(schema, field, name);
                if first["type"] != "object"
                    && let Some(item) = tuple.get_mut(0)
                {
                    *item = json!({"mistyped": [7]});
                    offer(
                        keyword,
                        format!("with a first item of `{name}` that breaks `{keyword}`"),
                        name,
                        Some(tuple),
                    );
                }
            }
        }
        for keyword in ["dependentRequired", "dependencies"] {
            if schema[keyword].get(name).is_some() && arguments.get(name).is_none() {
                let alone = Some(property(schema, field, name));
                offer(keyword, format!("with `{name}` and not what `{keyword}` asks beside it"), name, alone);
            }
        }
    }
    misses
}

struct Sampler<'a> {
    root: &'a Value,
    choose: Choose<'a>,
    nodes: u32,
}

impl Sampler<'_> {
    fn value(&mut self, schema: &Value, name: &str, depth: u32) -> Value {
        self.nodes += 1;
        if self.nodes > MAX_NODES || depth > MAX_DEPTH {
            return Value::Null;
        }
        if let Some(value) = (self.choose)(name, schema) {
            return value;
        }
        let given =
            [schema.get("const"), schema.get("default"), schema["examples"].get(0), schema["enum"].get(0)];
        if let Some(value) = given.into_iter().flatten().find(|value| !value.is_null()) {
            return value.clone();
        }
        if let Some(arms) = unfolded(self.root, schema) {
            let arm = arms.iter().find(|arm| arm["type"] != "null");
            return arm.map_or(Value::Null, |arm| self.value(arm, name, depth + 1));
        }
        match schema["type"].as_str() {
            Some("null") => Value::Null,
            Some("boolean") => false.into(),
            Some(kind @ ("integer" | "number")) => number(schema, kind == "integer", 1.0),
            Some("array") => self.array(schema, name, depth),
            Some("object") => self.object(schema, depth),
            None if schema.get("properties").is_some() => self.object(schema, depth),
            _ => string(schema, text_for(name).unwrap_or("test")).into(),
        }
    }

    fn object(&mut self, schema: &Value, depth: u32) -> Value {
        let required = schema["required"].as_array().into_iter().flatten().filter_map(Value::as_str);
        let members =
            required.map(|name| (name.to_owned(), self.value(&schema["properties"][name], name, depth + 1)));
        Value::Object(members.collect::<Map<_, _>>())
    }

    fn array(&mut self, schema: &Value, name: &str, depth: u32) -> Value {
        let tuple = schema["prefixItems"].as_array().or(schema["items"].as_array());
        let usual = if depth < 4 { tuple.map_or(1, Vec::len) as u64 } else { 0 };
        let length = usual.max(schema["minItems"].as_u64().unwrap_or(0));
        let length = length.min(schema["maxItems"].as_u64().unwrap_or(u64::MAX)).min(u64::from(MAX_NODES));
        let item = |index| tuple.and_then(|tuple| tuple.get(index)).unwrap_or(&schema["items"]);
        (0..length as usize).map(|index| self.value(item(index), name, depth + 1)).collect()
    }
}

/// What the name of a string says that it should be, since few schemas give a format.
pub fn text_for(name: &str) -> Option<&'static str> {
    let ends_with = |word: &str| {
        let capital = word[..1].to_uppercase() + &word[1..];
        let lower = name.to_ascii_lowercase();
        lower == word || lower.ends_with(&format!("_{word}")) || name.ends_with(&capital)
    };
    let texts = [
        (&["path", "filepath", "directory"][..], "."),
        (&["url"], "https://example.invalid/"),
        (&["email"], "someone@example.invalid"),
        (&["date"], "2026-01-01"),
        (&["datetime"], "2026-01-01T00:00:00Z"),
        (&["timezone", "tz"], "UTC"),
        (&["sql"], "SELECT 1"),
        (&["expression", "expr", "formula"], FORMULA),
    ];
    texts.into_iter().find(|(words, _)| words.iter().any(|word| ends_with(word))).map(|(_, text)| text)
}

/// `wanted`, or the nearest number that fits.
pub fn number(schema: &Value, is_integer: bool, wanted: f64) -> Value {
    let bound = |keyword: &str| schema[keyword].as_f64();
    let low = bound("minimum").or(bound("exclusiveMinimum")).unwrap_or(f64::MIN);
    let high = bound("maximum").or(bound("exclusiveMaximum")).unwrap_or(f64::MAX);
    let step = bound("multipleOf").filter(|step| *step > 0.0);
    let fits = |value: &f64| {
        (low..=high).contains(value)
            && ![bound("exclusiveMinimum"), bound("exclusiveMaximum")].contains(&Some(*value))
            && (!is_integer || value.fract() == 0.0)
    };
    let (lowest, highest) = ([low.ceil(), low.floor() + 1.0], [high.floor(), high.ceil() - 1.0]);
    let [near, far] = if wanted >= high { [highest, lowest] } else { [lowest, highest] };
    let candidates = [wanted, near[0], near[1], far[0], far[1], low / 2.0 + high / 2.0];
    let candidates = candidates.map(|value| step.map_or(value, |step| (value / step).ceil() * step));
    match candidates.into_iter().filter(|value| value.abs() < 9e15).find(fits).unwrap_or(1.0) {
        value if value.fract() == 0.0 => (value as i64).into(),
        value => value.into(),
    }
}

/// `wanted`, unless the format, the pattern or the length of `schema` asks for something else.
pub fn string(schema: &Value, wanted: &str) -> String {
    let plain = match schema["format"].as_str().unwrap_or_default() {
        "date-time" => "2026-01-01T00:00:00Z",
        "date" => "2026-01-01",
        "time" => "00:00:00Z",
        "duration" => "PT1S",
        "email" => "someone@example.invalid",
        "hostname" => "example.invalid",
        "ipv4" => "192.0.2.1",
        "ipv6" => "2001:db8::1",
        "uuid" => "00000000-0000-4000-8000-000000000000",
        "uri" | "url" | "uri-reference" => "https://example.invalid/",
        _ => wanted,
    };
    if let Some(matching) = schema["pattern"].as_str().and_then(|pattern| matching(pattern, plain)) {
        return matching;
    }
    let shortest = schema["minLength"].as_u64().unwrap_or(0).min(MAX_LENGTH) as usize;
    let longest = schema["maxLength"].as_u64().unwrap_or(MAX_LENGTH) as usize;
    format!("{plain:x<shortest$}").chars().take(longest).collect()
}

/// A string for a `pattern` that `plain` does not match.
fn matching(pattern: &str, plain: &str) -> Option<String> {
    if ecma::is_match(pattern, plain) == Some(true) {
        return None;
    }
    // The generator reads the dialect of the `regex` crate, and knows no anchors.
    let mut ascii = pattern.trim_start_matches('^').trim_end_matches('$').to_owned();
    for (from, to) in
        [(r"\d", "[0-9]"), (r"\w", "[a-z]"), ("[^]", "[a-z]"), (r"\<", "<"), (r"\>", ">"), (r"\b", "")]
    {
        ascii = ascii.replace(from, to);
    }
    // The size limit bounds the repeats that the generator would expand.
    regex::RegexBuilder::new(&ascii).size_limit(1 << 20).build().ok()?;
    let mut tree =
        proptest::string::string_regex(&ascii).ok()?.new_tree(&mut TestRunner::deterministic()).ok()?;
    (0..1_000).take_while(|_| tree.simplify()).for_each(drop);
    Some(tree.current())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn requiring(field: Value) -> Value {
        json!({"type": "object", "properties": {"a": field}, "required": ["a"], "$defs": {"n": {"type": "integer"}}})
    }

    #[test]
    fn invented_arguments_fit_their_schema() {
        for field in [
            json!({"type": "string", "minLength": 9}),
            json!({"type": "string", "maxLength": 2}),
            json!({"type": "string", "pattern": "^[A-Z]{3}-\\d+$"}),
            json!({"type": "string", "pattern": r"^\<[^]\>\bfoo$"}),
            json!({"type": "integer", "exclusiveMinimum": 10, "multipleOf": 4}),
            json!({"type": "number", "exclusiveMinimum": 0, "exclusiveMaximum": 1}),
            json!({"type": "integer", "maximum": -3}),
            json!({"type": ["null", "boolean"]}),
            json!({"anyOf": [{"type": "null"}, {"$ref": "#/$defs/n"}]}),
            json!({"allOf": [{"required": ["x"]}, {"type": "object", "properties": {"x": {"enum": [3]}}}]}),
            json!({"type": "array", "minItems": 2, "prefixItems": [{"type": "integer"}], "items": {"type": "string"}}),
        ] {
            let schema = requiring(field);
            let arguments = valid(&schema);
            assert!(
                matches!(json_schema::violation(&schema, &arguments), Validation::Valid),
                "{arguments} for {schema}"
            );
        }
    }

    #[test]
    fn a_schema_that_requires_itself_ends() {
        assert!(valid(&requiring(json!({"$ref": "#"}))).is_object());
    }

    #[test]
    fn near_misses_break_one_keyword_each() {
        let schema = requiring(json!({"type": "string", "enum": ["x"]}));
        let keywords: Vec<_> =
            near_misses(&schema, &valid(&schema)).iter().map(|miss| miss.keyword).collect();
        assert_eq!(keywords, ["required", "type", "enum"]);
        assert!(near_misses(&json!({"type": "object", "properties": {"a": {}}}), &json!({})).is_empty());
    }
}
