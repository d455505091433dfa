//! A schema as a union of arms, each of one type and without references or combinators at its top.

use serde_json::{Map, Value, json};

use crate::{
    peer::client::sample,
    spec::json_schema::{self, Validation},
};

/// Where `Root` keeps the whole schema, so that any part of it can be validated on its own.
const HOME: &str = "#/$defs/root";
const MAX_ARMS: usize = 1_000;
const MAX_STEPS: usize = 5_000;
const MAX_DEPTH: usize = 32;
const TYPES: [&str; 6] = ["null", "boolean", "number", "string", "array", "object"];

pub(super) type Part = Map<String, Value>;

/// A whole schema, for the references in its parts.
pub(super) struct Root {
    document: Value,
}

/// A value fits if it has the type, and fits every part.
#[derive(Clone)]
pub(super) struct Arm {
    pub kind: &'static str,
    pub parts: Vec<Part>,
}

impl Root {
    pub fn new(schema: &Value) -> Self {
        let mut moved = schema.clone();
        for (path, inner) in json_schema::subschemas(schema) {
            let local = inner["$ref"].as_str().and_then(|reference| reference.strip_prefix('#'));
            if let Some(pointer) = local.filter(|pointer| pointer.is_empty() || pointer.starts_with('/')) {
                let steps =
                    path.iter().map(|step| format!("/{}", step.replace('~', "~0").replace('/', "~1")));
                if let Some(holder) = moved.pointer_mut(&steps.collect::<String>()) {
                    holder["$ref"] = format!("{HOME}{pointer}").into();
                }
            }
        }
        let mut document = json!({});
        if let Some(members) = moved.as_object_mut() {
            members.remove("$id");
            if let Some(dialect) = members.remove("$schema") {
                document["$schema"] = dialect;
            }
        }
        document["$defs"] = json!({"root": moved});
        Self { document }
    }

    pub fn schema(&self) -> &Value {
        &self.document["$defs"]["root"]
    }

    /// `None` if the validator cannot tell.
    pub fn takes(&self, schema: &Value, value: &Value) -> Option<bool> {
        let mut document = self.document.clone();
        document["allOf"] = json!([schema]);
        match json_schema::violation(&document, value) {
            Validation::Valid => Some(true),
            Validation::Invalid(_) => Some(false),
            Validation::Unknown(_) => None,
        }
    }

    /// The plainest value of `arm`. It may miss a demanding one.
    pub fn sample(&self, arm: &Arm) -> Value {
        let mut parts = arm.parts.clone();
        for part in &mut parts {
            part.retain(|keyword, _| !matches!(keyword.as_str(), "default" | "examples"));
        }
        sample::property(&self.document, &json!({"type": arm.kind, "allOf": parts}), "")
    }

    /// They take all that `schema` does, and more only where the arms of a `oneOf` overlap.
    pub fn arms(&self, schema: &Value) -> Result<Vec<Arm>, &'static str> {
        let mut arms = Vec::new();
        for parts in self.alternatives(schema, 0, &mut 0)? {
            arms.extend(types_of(&parts).into_iter().map(|kind| Arm { kind, parts: parts.clone() }));
        }
        Ok(arms)
    }

    fn alternatives(
        &self,
        schema: &Value,
        depth: usize,
        steps: &mut usize,
    ) -> Result<Vec<Vec<Part>>, &'static str> {
        *steps += 1;
        if *steps > MAX_STEPS {
            return Err("it is too large to compare");
        }
        if depth > MAX_DEPTH {
            return Err("its references go round in a circle");
        }
        let Some(mut own) = schema.as_object().cloned() else {
            return Ok(if *schema == false { Vec::new() } else { vec![Vec::new()] });
        };
        let mut factors = Vec::new();
        if let Some(reference) = own.remove("$ref") {
            factors.push(self.alternatives(self.target(&reference)?, depth + 1, steps)?);
        }
        for inner in list(own.remove("allOf").as_ref()) {
            factors.push(self.alternatives(inner, depth + 1, steps)?);
        }
        for keyword in ["anyOf", "oneOf"] {
            let Some(choices) = own.get(keyword).cloned() else { continue };
            let each = list(Some(&choices)).iter().map(|choice| self.alternatives(choice, depth + 1, steps));
            let each = each.collect::<Result<Vec<_>, _>>()?;
            // Where a value could fit two choices, `oneOf` says more than its arms do, and so it stays.
            if keyword == "anyOf" || are_disjoint(&each) {
                own.remove(keyword);
            }
            factors.push(each.concat());
        }
        own.retain(|keyword, _| !matches!(keyword.as_str(), "$defs" | "definitions"));
        let mut product = vec![vec![own]];
        for factor in factors {
            if product.len() * factor.len() > MAX_ARMS {
                return Err("it has too many unions to compare");
            }
            let combine =
                |left: &Vec<Part>| Vec::from_iter(factor.iter().map(|right| [&left[..], right].concat()));
            product = product.iter().flat_map(combine).collect();
        }
        Ok(product)
    }

    fn target(&self, reference: &Value) -> Result<&Value, &'static str> {
        let pointer = reference.as_str().and_then(|text| text.strip_prefix('#'));
        let pointer =
            pointer.map(|pointer| percent_encoding::percent_decode_str(pointer).decode_utf8_lossy());
        pointer
            .and_then(|pointer| self.document.pointer(&pointer))
            .ok_or("it has a `$ref` that cannot be followed")
    }
}

impl Arm {
    /// What each part says under `keyword`.
    pub fn all<'a>(&'a self, keyword: &'a str) -> impl Iterator<Item = &'a Value> {
        self.parts.iter().filter_map(move |part| part.get(keyword))
    }

    /// Every value that it may take, if they can be listed.
    pub fn values(&self) -> Option<Vec<Value>> {
        let listed = listed_values(&self.parts).or(match self.kind {
            "null" => Some(vec![Value::Null]),
            "boolean" => Some(vec![false.into(), true.into()]),
            _ => None,
        })?;
        Some(listed.into_iter().filter(|value| family(type_of(value)) == family(self.kind)).collect())
    }

    pub fn declared(&self) -> Vec<&str> {
        let names = self.all("properties").filter_map(Value::as_object).flat_map(Map::keys);
        distinct(names.map(String::as_str))
    }

    pub fn required(&self) -> Vec<&str> {
        distinct(self.all("required").flat_map(|names| list(Some(names))).filter_map(Value::as_str))
    }

    /// The schema of the member `name`; with `None`, of any that is not declared.
    pub fn member(&self, name: Option<&str>) -> Value {
        conjunction(self.parts.iter().filter_map(|part| {
            let declared = name.and_then(|name| part.get("properties")?.get(name));
            // A name that matches a pattern is not an additional one.
            let is_additional = name.is_none() || !part.contains_key("patternProperties");
            declared.or(part.get("additionalProperties").filter(|_| is_additional))
        }))
    }

    /// How many leading items have schemas of their own.
    pub fn tuple_length(&self) -> usize {
        self.parts.iter().map(|part| tuple(part).0.len()).max().unwrap_or_default()
    }

    pub fn item(&self, index: usize) -> Value {
        conjunction(self.parts.iter().filter_map(|part| tuple(part).0.get(index).or(tuple(part).1)))
    }
}

/// The schemas of the leading items and that of the rest, in the spelling of either 2020-12 or draft-07.
fn tuple(part: &Part) -> (&[Value], Option<&Value>) {
    match part.get("items") {
        Some(Value::Array(leading)) => (leading, part.get("additionalItems")),
        rest => (list(part.get("prefixItems")), rest),
    }
}

fn conjunction<'a>(schemas: impl Iterator<Item = &'a Value>) -> Value {
    match &schemas.collect::<Vec<_>>()[..] {
        [] => json!({}),
        [only] => (*only).clone(),
        several => json!({"allOf": several}),
    }
}

fn list(value: Option<&Value>) -> &[Value] {
    value.and_then(Value::as_array).map_or(&[], Vec::as_slice)
}

fn distinct<'a>(names: impl Iterator<Item = &'a str>) -> Vec<&'a str> {
    let mut names: Vec<&str> = names.collect();
    names.sort_unstable();
    names.dedup();
    names
}

fn listed_values(parts: &[Part]) -> Option<Vec<Value>> {
    let constant = parts.iter().find_map(|part| Some(vec![part.get("const")?.clone()]));
    constant.or_else(|| parts.iter().find_map(|part| part.get("enum")?.as_array().cloned()))
}

/// The types that every part allows.
fn types_of(parts: &[Part]) -> Vec<&'static str> {
    let allow = |kind: &str| {
        parts.iter().filter_map(|part| part.get("type")).all(|named| {
            let names = named.as_array().map_or(std::slice::from_ref(named), Vec::as_slice);
            names.iter().any(|name| name == kind || kind == "integer" && name == "number")
        })
    };
    let values = listed_values(parts);
    let has_value = |kind: &&str| {
        values.as_ref().is_none_or(|values| values.iter().any(|value| family(type_of(value)) == family(kind)))
    };
    let narrowed =
        TYPES.into_iter().map(|kind| if kind == "number" && !allow(kind) { "integer" } else { kind });
    narrowed.filter(|kind| allow(kind)).filter(has_value).collect()
}

fn type_of(value: &Value) -> &'static str {
    match value {
        Value::Null => "null",
        Value::Bool(_) => "boolean",
        Value::Number(_) => "number",
        Value::String(_) => "string",
        Value::Array(_) => "array",
        Value::Object(_) => "object",
    }
}

/// Integers are numbers too.
pub(super) fn family(kind: &str) -> &str {
    if kind == "integer" { "number" } else { kind }
}

/// Whether no value fits two of the choices, each given by its alternatives.
fn are_disjoint(choices: &[Vec<Vec<Part>>]) -> bool {
    choices.iter().enumerate().all(|(index, choice)| {
        let later = || choices[index + 1..].iter().flatten();
        choice.iter().all(|left| later().all(|right| exclude_each_other(left, right)))
    })
}

fn exclude_each_other(left: &[Part], right: &[Part]) -> bool {
    let types_of_right = types_of(right);
    let mut shared = types_of(left);
    shared.retain(|kind| types_of_right.iter().any(|other| family(other) == family(kind)));
    if shared.is_empty() || have_other_values(left, right) {
        return true;
    }
    let [left, right] = [left, right].map(|parts| Arm { kind: "object", parts: parts.to_vec() });
    let tag = |arm: &Arm, name: &str| Vec::from_iter(arm.member(Some(name)).as_object().cloned());
    shared == ["object"]
        && left
            .required()
            .iter()
            .chain(&right.required())
            .any(|name| have_other_values(&tag(&left, name), &tag(&right, name)))
}

fn have_other_values(left: &[Part], right: &[Part]) -> bool {
    let Some((left, right)) = listed_values(left).zip(listed_values(right)) else { return false };
    let is_same =
        |one: &Value, other: &Value| one == other || one.is_number() && one.as_f64() == other.as_f64();
    left.iter().all(|one| !right.iter().any(|other| is_same(one, other)))
}
