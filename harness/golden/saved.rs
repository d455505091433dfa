//! Saves a generated case, without secrets, and never over a file that someone has edited.

use std::{
    fs,
    io::ErrorKind,
    path::{Path, PathBuf},
};

use serde_json::Value;
use sha2::{Digest, Sha256};

use super::{transcriber::spliced, yaml};
use crate::{redact::Secrets, report::files};

const SEAL: &str = "# Once edited, this file is never replaced. Checksum: ";

/// Writes `case` under `comment` as `name`.yaml, or with a number if an edited or foreign file has that name.
pub fn save(
    folder: &Path,
    name: &str,
    comment: &str,
    case: &str,
    secrets: &Secrets,
) -> Result<PathBuf, String> {
    let mut heading = yaml::read(case).ok_or_else(|| format!("the case {name} cannot be written as YAML"))?;
    let steps = heading.as_object_mut().and_then(|members| members.shift_remove("steps"));
    let Some(Value::Array(mut steps)) = steps else { return Err(format!("the case {name} has no steps")) };
    for step in &mut steps {
        for action in ["request", "send", "raw", "http"] {
            if let Some(sent) = step.get_mut(action) {
                *sent = with_variables(sent, secrets);
            }
        }
    }
    heading["title"] = masked(&heading["title"], secrets);
    let body = format!("# {}\n{}", secrets.mask(comment), yaml::document(&heading, &steps));

    let (mut path, mut number) = (folder.join(format!("{name}.yaml")), 1);
    while !is_replaceable(&path) {
        number += 1;
        path = folder.join(format!("{name}-{number}.yaml"));
    }
    files::write(&path, &format!("{body}{SEAL}{}\n", checksum(&body)))?;
    Ok(path)
}

fn is_replaceable(path: &Path) -> bool {
    match fs::read_to_string(path) {
        // Git may have changed its line breaks.
        Ok(text) => text
            .replace("\r\n", "\n")
            .rsplit_once(SEAL)
            .is_some_and(|(body, sum)| sum.trim() == checksum(body)),
        // Where the folder is at fault, writing says how.
        Err(error) => error.kind() == ErrorKind::NotFound || path.symlink_metadata().is_err(),
    }
}

fn checksum(text: &str) -> String {
    hex::encode(&Sha256::digest(text)[..8])
}

/// Known secrets become `${env.NAME}`. What merely looks secret was made up, and may be what the server fails on.
fn with_variables(template: &Value, secrets: &Secrets) -> Value {
    match template {
        Value::String(text) => {
            let mut text = text.clone();
            for (range, name) in secrets.find_known(text.as_bytes()).into_iter().rev() {
                text.replace_range(range, &format!("${{env.{name}}}"));
            }
            text.into()
        }
        Value::Array(items) => items.iter().map(|item| with_variables(item, secrets)).collect(),
        Value::Object(members) => match members.get("<literal>") {
            Some(Value::String(text)) => spliced(text, variables(text, secrets)),
            Some(_) => masked(template, secrets),
            None => members
                .iter()
                .map(|(key, member)| {
                    let member = match member.as_str().and_then(|text| secrets.variable_for(key, text)) {
                        Some(name) => format!("${{env.{name}}}").into(),
                        None => with_variables(member, secrets),
                    };
                    (mask_known(key, secrets), member)
                })
                .collect(),
        },
        scalar => masked(scalar, secrets),
    }
}

fn variables(text: &str, secrets: &Secrets) -> Vec<(std::ops::Range<usize>, String)> {
    secrets
        .find_known(text.as_bytes())
        .into_iter()
        .map(|(range, name)| (range, format!("env.{name}")))
        .collect()
}

/// For a place where the language reads no variables.
fn masked(value: &Value, secrets: &Secrets) -> Value {
    match value {
        Value::String(text) => mask_known(text, secrets).into(),
        Value::Array(items) => items.iter().map(|item| masked(item, secrets)).collect(),
        Value::Object(members) => {
            members.iter().map(|(key, member)| (mask_known(key, secrets), masked(member, secrets))).collect()
        }
        scalar if secrets.find_known(scalar.to_string().as_bytes()).is_empty() => scalar.clone(),
        scalar => secrets.mask(&scalar.to_string()).into(),
    }
}

fn mask_known(text: &str, secrets: &Secrets) -> String {
    if secrets.find_known(text.as_bytes()).is_empty() { text.to_owned() } else { secrets.mask(text) }
}
