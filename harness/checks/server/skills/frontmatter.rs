//! The front matter of a SKILL.md, against its entry and its resource.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use super::files::Read;
use crate::{
    case::yaml_file,
    engine::CaseContext,
    inventory::RESOURCES,
    patterns::regex,
    spec::{
        Level, RequirementId, rule,
        shapes::{path_text, show},
    },
};

pub const FORMAT_VALID: RequirementId = rule!("skills/format-valid");
pub const MATCHES: RequirementId = rule!("skills/frontmatter-matches");
pub const METADATA: RequirementId = rule!("skills/resource-metadata");

static FRONT_MATTER: LazyLock<Regex> =
    LazyLock::new(|| regex(r"(?s)^\x{FEFF}?---[ \t]*\r?\n(.*?\n)---[ \t]*(?:\r?\n|$)"));
/// What YAML 1.1 reads as a date, a boolean or a number, and 1.2 as text or as another number.
static DIALECT_SCALAR: LazyLock<Regex> =
    LazyLock::new(|| regex(r"(?i)^(\d{4}-\d\d?-\d\d?([t ].*)?|y|n|yes|no|on|off|[-+]?\d[\d_:.e+-]*)$"));

pub fn judge(context: &mut CaseContext<'_>, entry: &Value, file: &Read) {
    judge_metadata(context, &entry["frontmatter"], file);
    let written = match parse(&String::from_utf8_lossy(&file.bytes)) {
        Ok(written) => written,
        Err(problem) => {
            context.fail(FORMAT_VALID, problem, &file.reply.entries);
            return;
        }
    };
    context.pass(FORMAT_VALID);
    if !entry["frontmatter"].is_object() {
        return;
    }
    let mut differences = Vec::new();
    compare(Some(&written), Some(&entry["frontmatter"]), &mut Vec::new(), &mut differences);
    match differences.into_iter().max_by_key(|difference| difference.level) {
        Some(Difference { path, problem, level }) => {
            context
                .fail(MATCHES, format!("{path}: {problem}"), &file.reply.entries)
                .with_detail(path)
                .at_most(level);
        }
        None => context.pass(MATCHES),
    }
}

pub fn parse(text: &str) -> Result<Value, String> {
    let found =
        FRONT_MATTER.captures(text).ok_or("it does not begin with front matter between two lines of ---")?;
    // The line break stands for the first line of ---, so that lines are counted as in the file.
    let written =
        yaml_file::parse::<Value>(&format!("\n{}", &found[1]), u32::MAX).map_err(|(line, cause)| {
            format!("its front matter is not valid YAML, in line {}: {cause}", line.unwrap_or(1))
        })?;
    if written.get("name").is_none() || written.get("description").is_none() {
        return Err("its front matter lacks `name` or `description`".to_owned());
    }
    Ok(written)
}

struct Difference {
    path: String,
    problem: String,
    level: Level,
}

fn compare(
    written: Option<&Value>,
    listed: Option<&Value>,
    path: &mut Vec<String>,
    found: &mut Vec<Difference>,
) {
    let mut compare_at = |step: String, written, listed| {
        path.push(step);
        compare(written, listed, path, found);
        path.pop();
    };
    match (written, listed) {
        (Some(Value::Object(written)), Some(Value::Object(listed))) => {
            for name in written.keys().chain(listed.keys().filter(|name| !written.contains_key(*name))) {
                compare_at(name.clone(), written.get(name), listed.get(name));
            }
        }
        (Some(Value::Array(written)), Some(Value::Array(listed))) => {
            for index in 0..written.len().max(listed.len()) {
                compare_at(index.to_string(), written.get(index), listed.get(index));
            }
        }
        (Some(written), Some(listed)) if is_same_scalar(written, listed) => {}
        _ => {
            let [in_file, in_entry] = [written, listed].map(|value| value.map_or("nothing".to_owned(), show));
            let problem = format!("SKILL.md has {in_file}, and the entry has {in_entry}");
            let level =
                if written.zip(listed).is_some_and(may_be_dialect) { Level::Should } else { Level::Must };
            found.push(Difference { path: path_text(path), problem, level });
        }
    }
}

fn is_same_scalar(written: &Value, listed: &Value) -> bool {
    match (written, listed) {
        // Whether a block of text at the end keeps its line break depends on where the front matter is cut.
        (Value::String(written), Value::String(listed)) => {
            written.trim_end_matches('\n') == listed.trim_end_matches('\n')
        }
        (Value::Number(_), Value::Number(_)) => written.as_f64() == listed.as_f64(),
        _ => written == listed,
    }
}

/// Whether another YAML library could have made the entry's value of the file's. The extension names no version of YAML.
fn may_be_dialect((written, listed): (&Value, &Value)) -> bool {
    match (written, listed) {
        (Value::String(text), Value::Bool(_) | Value::Number(_)) => DIALECT_SCALAR.is_match(text),
        (Value::String(date), Value::String(stamp)) => {
            DIALECT_SCALAR.is_match(date) && stamp.starts_with(&format!("{date}T"))
        }
        (Value::Number(_) | Value::Bool(_), Value::String(text)) => {
            yaml_file::read(text).is_some_and(|read| is_same_scalar(written, &read))
        }
        _ => false,
    }
}

fn judge_metadata(context: &mut CaseContext<'_>, frontmatter: &Value, file: &Read) {
    let inventory = context.inventory.clone();
    let listed = inventory.items(&RESOURCES).iter().find(|resource| resource["uri"] == *file.uri);
    let is_markdown =
        file.mime_type.as_str().is_some_and(|given| given.to_ascii_lowercase().starts_with("text/markdown"));
    let text = |value: &Value| value.as_str().map(|text| text.trim().to_owned());
    let other = listed.and_then(|resource| {
        ["name", "description"].into_iter().find(|field| text(&resource[field]) != text(&frontmatter[field]))
    });
    let problem = if is_markdown {
        other.map(|field| format!("resources/list gives it another `{field}` than its front matter"))
    } else {
        Some(format!("its mimeType is {}, and not text/markdown", show(&file.mime_type)))
    };
    context.check(METADATA, problem, &file.reply);
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn levels(yaml: &str, listed: Value) -> Vec<Level> {
        let text = format!("\u{feff}---\nname: a\ndescription: b\n{yaml}\n---\n# Title\n---\n")
            .replace('\n', "\r\n");
        let mut found = Vec::new();
        compare(parse(&text).unwrap().get("x"), Some(&listed), &mut Vec::new(), &mut found);
        found.iter().map(|difference| difference.level).collect()
    }

    #[test]
    fn a_difference_that_another_yaml_library_could_cause_is_only_a_should() {
        for (yaml, listed, expected) in [
            ("x: >\n  two\n  lines", json!("two lines"), &[][..]),
            ("x: {v: 1.0, l: [a]}", json!({"l": ["a"], "v": 1}), &[]),
            ("x: yes", json!(true), &[Level::Should]),
            ("x: 2026-01-02", json!("2026-01-02T00:00:00.000Z"), &[Level::Should]),
            ("x: 1.10", json!("1.10"), &[Level::Should]),
            ("x: '1.1'", json!("1.2"), &[Level::Must]),
            ("x: [a, b]", json!("[a, b]"), &[Level::Must]),
            ("x: {a: 1}", json!({"b": 1}), &[Level::Must, Level::Must]),
        ] {
            assert_eq!(levels(yaml, listed), expected, "{yaml}");
        }
    }

    #[test]
    fn front_matter_must_come_first_and_be_yaml() {
        for text in [
            "\n---\nname: a\ndescription: b\n---\n",
            "---\nname: a\ndescription: Use when: b\n---\n",
            "---\nname: a\n---\n",
        ] {
            assert!(parse(text).is_err(), "{text}");
        }
    }
}
