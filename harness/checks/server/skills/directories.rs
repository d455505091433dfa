//! `resources/directory/read`, against the files that each entry lists.

use std::collections::{BTreeMap, VecDeque};

use serde_json::{Value, json};

use super::{FOLDER_TYPE, NO_SKILL, SKILLS, difference, file_uris, report_unlisted, to_try, unlisted};
use crate::{
    case::Skip,
    checks::server::paging::{read_all, read_all_with},
    engine::{CaseContext, Stop},
    inventory::List,
    spec::{RequirementId, rule, shapes::quote, skills},
};

pub const SERVED: RequirementId = rule!("skills/directory-served");
pub const UNKNOWN_ERROR: RequirementId = rule!("skills/unknown-directory-error");

const CHILDREN: List =
    List { method: skills::READ_DIRECTORY, member: "resources", key: "uri", capability: "extensions" };

pub async fn check(context: &mut CaseContext<'_>) -> Result<(), Stop> {
    let settings =
        context.inventory.capabilities().map(|declared| &declared["extensions"][skills::EXTENSION]);
    if settings.is_none_or(|settings| settings["directoryRead"] != true) {
        return Err(Skip::not_applicable("the server does not declare `directoryRead`").into());
    }
    let (listing, _) = read_all(context, &SKILLS).await?;
    let entries = to_try(context, &listing.items);
    let &(_, file, _) = entries.first().ok_or(Skip::untested(NO_SKILL))?;
    for &(_, uri, entry) in &entries {
        check_skill(context, uri, entry).await?;
    }
    context.subject = None;
    for (uri, what) in
        [(file, "a file"), ("skill://mcp-conform-no-such-skill", "a folder that does not exist")]
    {
        let reply = context.ask(CHILDREN.method, json!({"uri": uri})).await?;
        // That the method is missing has been reported.
        if reply.error_code() != Some(-32601) {
            let problem = (reply.error_code() != Some(-32602))
                .then(|| format!("{what} got {}, and not error -32602", reply.summary()));
            if let Some(violation) = context.check(UNKNOWN_ERROR, problem, &reply) {
                violation.with_detail(what);
            }
        }
    }
    Ok(())
}

async fn check_skill(context: &mut CaseContext<'_>, uri: &str, entry: &Value) -> Result<(), Stop> {
    let Some(root) = skills::root_of(uri) else { return Ok(()) };
    let mut folders = VecDeque::from([root.to_owned()]);
    // Bounded, since a generated tree may have no end.
    let limit = context.inventory.max_items;
    for _ in 0..limit {
        let Some(folder) = folders.pop_front() else { break };
        context.subject = Some(folder.clone());
        let (children, reply) = read_all_with(context, &CHILDREN, json!({"uri": folder})).await?;
        if children.past_limit.is_some() {
            return Err(Stop::Failed);
        }
        if reply.result().is_none() {
            context.fail(
                SERVED,
                format!("it is a folder of a skill, but reading it got {}", reply.summary()),
                &reply.entries,
            );
            continue;
        }
        let is_folder = |child: &Value| child["mimeType"] == FOLDER_TYPE;
        let found: BTreeMap<&str, bool> = children
            .items
            .iter()
            .filter_map(|child| Some((child["uri"].as_str()?, is_folder(child))))
            .collect();
        let problem = children.is_whole.then(|| listing_problem(&folder, &found, uri, entry)).flatten();
        let direct = found.iter().filter(|(child, _)| is_direct_child(&folder, child));
        folders
            .extend(direct.clone().filter(|(_, is_folder)| **is_folder).map(|(child, _)| child.to_string()));
        let extra =
            direct.filter(|(_, is_folder)| !**is_folder).find_map(|(child, _)| unlisted(entry, child));

        // A directory is read live, so it may be ahead of the entry.
        if (problem.is_some() || extra.is_some()) && has_changed(context, uri, entry).await? {
            return Ok(());
        }
        if problem.is_some() {
            context.check(SERVED, problem, &reply);
        } else if let Some(extra) = extra {
            report_unlisted(context, uri, extra, &reply.entries);
        } else if children.is_whole {
            context.pass(SERVED);
        }
    }
    if !folders.is_empty() {
        context.note(format!("Only the first {limit} folders of a skill were read; --max-items reads more."));
    }
    Ok(())
}

fn is_direct_child(folder: &str, uri: &str) -> bool {
    skills::path_within(folder, uri).is_some_and(|path| !path.is_empty() && !path.contains('/'))
}

/// `found` says of each child whether it is marked as a folder.
fn listing_problem(folder: &str, found: &BTreeMap<&str, bool>, uri: &str, entry: &Value) -> Option<String> {
    if let Some(stray) = found.keys().find(|child| !is_direct_child(folder, child)) {
        let fault = if stray.ends_with('/') { "ends in a slash" } else { "is no direct child of it" };
        return Some(format!("{} {fault}", quote(stray)));
    }
    for path in file_uris(entry).chain([uri]).filter_map(|file| skills::path_within(folder, file)) {
        let (name, is_folder) = path.split_once('/').map_or((path, false), |(name, _)| (name, true));
        match found.get(format!("{folder}/{name}").as_str()) {
            None => return Some(format!("its children lack {}, which the skill's entry has", quote(name))),
            Some(false) if is_folder => {
                return Some(format!("the folder {} is not marked as {FOLDER_TYPE}", quote(name)));
            }
            Some(_) => {}
        }
    }
    None
}

async fn has_changed(context: &mut CaseContext<'_>, uri: &str, entry: &Value) -> Result<bool, Stop> {
    let reply = context.ask("skills/get", json!({"uri": uri})).await?;
    Ok(reply.result().is_some_and(|result| difference(entry, &result["skill"]).is_some()))
}
