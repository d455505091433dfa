//! As much of [RFC 6570](https://www.rfc-editor.org/rfc/rfc6570) as it takes to fill in a resource template.

use std::sync::LazyLock;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use regex::{Captures, Regex};
use serde_json::{Map, Value};

use crate::patterns::regex;

const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

static EXPRESSION: LazyLock<Regex> = LazyLock::new(|| regex(r"\{([+#./;?&]?)([^}]*)\}"));

/// Each variable, and whether it is part of the path. The others may be left out.
pub fn variables(template: &str) -> Vec<(&str, bool)> {
    let mut variables = Vec::new();
    for expression in EXPRESSION.captures_iter(template) {
        let (_, [operator, list]) = expression.extract();
        variables.extend(names(list).map(|name| (name, is_in_path(operator))));
    }
    variables
}

/// What stands before the first variable.
pub fn prefix(template: &str) -> String {
    template.split('{').next().unwrap_or_default().to_owned()
}

/// A URI with `value`, as it is, for each variable of its path.
pub fn expand(template: &str, value: &str) -> String {
    fill(template, |operator, _| is_in_path(operator).then(|| value.to_owned()))
}

/// A URI with those variables that `values` has.
pub fn expand_with(template: &str, values: &Value) -> String {
    fill(template, |operator, name| {
        let escaped = utf8_percent_encode(values[name].as_str()?, ESCAPED).to_string();
        Some(if operator == "+" { escaped.replace("%2F", "/") } else { escaped })
    })
}

/// The values of the path's variables that give `uri`, if any do.
pub fn match_uri(template: &str, uri: &str) -> Option<Value> {
    const HOLE: &str = "\u{0}";
    let pattern = regex::escape(&expand(template, HOLE)).replace(HOLE, "([^/?#]+)");
    let found = Regex::new(&format!("^{pattern}$")).ok()?.captures(uri)?;
    let mut values = Map::new();
    let in_path = variables(template).into_iter().filter(|(_, is_in_path)| *is_in_path);
    for ((name, _), value) in in_path.zip(found.iter().skip(1)) {
        values.insert(name.to_owned(), percent_decode_str(value?.as_str()).decode_utf8().ok()?.into());
    }
    Some(Value::Object(values))
}

fn fill(template: &str, value_of: impl Fn(&str, &str) -> Option<String>) -> String {
    let expanded = EXPRESSION.replace_all(template, |expression: &Captures| {
        let (_, [operator, list]) = expression.extract();
        let (mut before, between) = match operator {
            "" | "+" => ("", ","),
            "#" => ("#", ","),
            "?" => ("?", "&"),
            other => (other, other),
        };
        let mut text = String::new();
        for name in names(list) {
            let Some(value) = value_of(operator, name) else { continue };
            let key = if matches!(operator, "?" | "&" | ";") { format!("{name}=") } else { String::new() };
            text += &format!("{before}{key}{value}");
            before = between;
        }
        text
    });
    expanded.into_owned()
}

fn names(list: &str) -> impl Iterator<Item = &str> {
    list.split(',').filter_map(|variable| variable.split(['*', ':']).next())
}

fn is_in_path(operator: &str) -> bool {
    matches!(operator, "" | "+" | "/" | ".")
}
