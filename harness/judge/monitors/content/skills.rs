//! Skills: what an entry shows by itself, before any of its files is read.

use std::collections::HashSet;

use percent_encoding::percent_decode_str;
use serde_json::Value;

use super::{Place, answer};
use crate::{
    judge::{Conversation, Message, Verdicts, monitors::Monitor},
    spec::{Role, shapes::quote, skills},
};

checks! {
    RESOURCES_DECLARED = "skills/resources-declared",
    SETTINGS_VALID = "skills/settings-valid",
    ENDS_IN_NAME = "skills/uri-ends-in-name",
    FORMAT_VALID = "skills/format-valid",
    COMPLETE = "skills/manifest-complete",
    WITHIN_SKILL = "skills/files-within-skill",
    WITHIN_LIMITS = "skills/within-limits",
}

const MAX_FILES: usize = 512;
const MAX_BYTES: u64 = 16 << 20;

#[derive(Default)]
pub struct Skills;

impl Monitor for Skills {
    fn message(&mut self, message: &Message, conversation: &Conversation, verdicts: &mut Verdicts) {
        if message.from != Role::Server || !verdicts.applies(COMPLETE) {
            return;
        }
        let Some((request, _)) = answer(message, conversation) else { return };
        let result = Place::root(message).at("result");
        match request.method() {
            "server/discover" => judge_declaration(&result.at("capabilities"), verdicts),
            "skills/list" => {
                for entry in result.at("skills").items() {
                    judge_entry(&entry, verdicts);
                }
            }
            "skills/get" => judge_entry(&result.at("skill"), verdicts),
            _ => {}
        }
    }
}

fn judge_declaration(declared: &Place, verdicts: &mut Verdicts) {
    let settings = declared.at("extensions").at(skills::EXTENSION);
    if settings.value.is_null() {
        return;
    }
    let has_resources = declared.value.get("resources").is_some();
    declared.check(
        verdicts,
        RESOURCES_DECLARED,
        has_resources,
        "has the Skills extension, and no `resources`",
    );
    let (setting, is_valid) =
        (settings.at("directoryRead"), settings.value.get("directoryRead").is_none_or(Value::is_boolean));
    setting.check(
        verdicts,
        SETTINGS_VALID,
        is_valid,
        &format!("expected a boolean, found {}", setting.shown()),
    );
}

fn judge_entry(entry: &Place, verdicts: &mut Verdicts) {
    let frontmatter = entry.at("frontmatter");
    // The shapes report an entry that lacks these.
    let (Some(uri), Some(name)) = (entry.value["uri"].as_str(), frontmatter.value["name"].as_str()) else {
        return;
    };
    // A pass also needs the file itself, which the case reads.
    if let Some((field, problem)) = skills::frontmatter_problem(frontmatter.value) {
        frontmatter.at(field).fail(verdicts, FORMAT_VALID, &problem);
    }
    let root = skills::root_of(uri);
    let folder = root.and_then(|root| root.rsplit(['/', ':']).next());
    let ends_in_name = folder.is_some_and(|folder| percent_decode_str(folder).decode_utf8_lossy() == name);
    let problem = format!("{} does not end in {}", quote(uri), quote(&format!("/{name}/SKILL.md")));
    entry.at("uri").check(verdicts, ENDS_IN_NAME, ends_in_name, &problem);
    if let Some(root) = root
        && entry.value["resources"].is_array()
    {
        judge_manifest(&entry.at("resources"), uri, root, verdicts);
    }
}

fn judge_manifest(files: &Place, uri: &str, root: &str, verdicts: &mut Verdicts) {
    let (mut seen, mut bytes) = (HashSet::new(), 0_u64);
    for file in files.items() {
        let Some(file_uri) = file.value["uri"].as_str() else { return };
        if !seen.insert(file_uri) {
            file.at("uri").fail(verdicts, COMPLETE, &format!("{} is listed twice", quote(file_uri)));
        }
        let is_within = skills::path_within(root, file_uri).is_some();
        file.at("uri").check(
            verdicts,
            WITHIN_SKILL,
            is_within,
            &format!("{} is outside the skill", quote(file_uri)),
        );
        bytes = bytes.saturating_add(file.value["size"].as_u64().unwrap_or_default());
    }
    files.check(verdicts, COMPLETE, seen.contains(uri), "does not list SKILL.md itself");
    let problem = format!(
        "has {} files of {bytes} bytes in all, and hosts need take only {MAX_FILES} and 16 MiB",
        seen.len()
    );
    files.check(verdicts, WITHIN_LIMITS, seen.len() <= MAX_FILES && bytes <= MAX_BYTES, &problem);
}
