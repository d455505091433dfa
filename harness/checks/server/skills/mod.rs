//! The Skills extension: its listing, held against what can be read.

mod directories;
mod files;
mod frontmatter;

use std::collections::HashMap;

use serde_json::{Value, json};

use super::{Procedure, lists::read_all, procedure};
use crate::{
    case::Skip,
    engine::{CaseContext, Stop},
    inventory::{List, Listing},
    judge::Entry,
    spec::{RequirementId, rule, shapes::quote, skills},
};

const LIST_SERVED: RequirementId = rule!("skills/list-served");
const GET_SERVED: RequirementId = rule!("skills/get-served");
const NAMES_UNIQUE: RequirementId = rule!("skills/names-unique");
const COMPLETE: RequirementId = rule!("skills/manifest-complete");

const SKILLS: List = List { method: "skills/list", member: "skills", key: "uri", capability: "extensions" };

pub const PROCEDURES: &[Procedure] = &[
    procedure!(
        "skill-entries",
        entries,
        [
            LIST_SERVED,
            GET_SERVED,
            NAMES_UNIQUE,
            COMPLETE,
            files::READABLE,
            files::DIGEST_MATCHES,
            files::SIZE_MATCHES,
            frontmatter::FORMAT_VALID,
            frontmatter::MATCHES,
            frontmatter::METADATA,
        ]
    ),
    procedure!("skill-directories", directories::check, [directories::SERVED, directories::UNKNOWN_ERROR]),
];

async fn entries(context: &mut CaseContext<'_>) -> Result<(), Stop> {
    let (listing, reply) = read_all(context, &SKILLS).await?;
    let problem = reply
        .result()
        .is_none()
        .then(|| format!("the extension is declared, but skills/list got {}", reply.summary()));
    context.check(LIST_SERVED, problem, &reply);
    judge_together(context, &listing);

    context.expects_large_replies = true;
    for (index, (uri, listed)) in to_try(context, &listing)?.into_iter().enumerate() {
        context.subject = Some(uri.to_owned());
        let entry = check_get(context, uri, listed, evidence_of(&listing, index)).await?;
        files::check(context, uri, entry).await?;
    }
    Ok(())
}

/// Each entry with its URI. Somebody's live server may list any number.
fn to_try<'a>(context: &CaseContext<'_>, listing: &'a Listing) -> Result<Vec<(&'a str, &'a Value)>, Skip> {
    let limit = if context.inventory.is_local { usize::MAX } else { context.inventory.max_items };
    let entries: Vec<_> =
        listing.items.iter().filter_map(|entry| Some((entry["uri"].as_str()?, entry))).take(limit).collect();
    if entries.is_empty() { Err(Skip::untested("the server lists no skill")) } else { Ok(entries) }
}

/// The exchange that brought the entry at `index`.
fn evidence_of(listing: &Listing, index: usize) -> &[Entry] {
    listing.pages.iter().rfind(|page| page.start <= index).map_or(&[], |page| &page.entries)
}

/// What only the whole listing shows.
fn judge_together(context: &mut CaseContext<'_>, listing: &Listing) {
    let mut uris_by_name = HashMap::new();
    let by_root: HashMap<&str, &Value> = listing
        .items
        .iter()
        .filter_map(|entry| Some((skills::root_of(entry["uri"].as_str()?)?, entry)))
        .collect();
    for (index, entry) in listing.items.iter().enumerate() {
        let (Some(uri), Some(name)) = (entry["uri"].as_str(), entry["frontmatter"]["name"].as_str()) else {
            continue;
        };
        context.subject = Some(uri.to_owned());
        match uris_by_name.insert(name, uri) {
            Some(other) if other == uri => {
                context.fail(NAMES_UNIQUE, "it is listed twice", evidence_of(listing, index));
            }
            Some(other) => {
                let problem = format!("{} is called {} too", quote(other), quote(name));
                context.fail(NAMES_UNIQUE, problem, evidence_of(listing, index));
            }
            None => context.pass(NAMES_UNIQUE),
        }
        let folders_above = skills::root_of(uri)
            .into_iter()
            .flat_map(|root| root.match_indices('/').map(|(end, _)| &root[..end]));
        for outer in folders_above.filter_map(|folder| by_root.get(folder)) {
            if let Some(missing) =
                skills::files_of(entry).iter().find_map(|file| unlisted(outer, file["uri"].as_str()?))
            {
                context.subject = outer["uri"].as_str().map(str::to_owned);
                let problem = format!("its entry lacks {}, a file of a nested skill", quote(missing));
                context.fail(COMPLETE, problem, evidence_of(listing, index)).with_detail("nested skill");
            }
        }
    }
    context.subject = None;
}

/// `uri`, if `entry` has a list of files that lacks it.
fn unlisted<'a>(entry: &Value, uri: &'a str) -> Option<&'a str> {
    entry["resources"].as_array()?.iter().all(|file| file["uri"] != uri).then_some(uri)
}

/// Returns the newest entry that the server gave for the skill.
async fn check_get(
    context: &mut CaseContext<'_>,
    uri: &str,
    listed: &Value,
    page: &[Entry],
) -> Result<Value, Stop> {
    let reply = context.ask("skills/get", json!({"uri": uri})).await?;
    let Some(got) = reply.result().map(|result| &result["skill"]) else {
        context.fail(
            GET_SERVED,
            format!("it is listed, but skills/get got {}", reply.summary()),
            &reply.entries,
        );
        return Ok(listed.clone());
    };
    // The shapes report a result without an entry.
    if !got.is_object() {
        return Ok(listed.clone());
    }
    let Some(member) = difference(listed, got) else {
        context.pass(GET_SERVED);
        return Ok(got.clone());
    };
    // Each is a snapshot, so the skill may have changed in between.
    let (again, _) = read_all(context, &SKILLS).await?;
    if !again.items.iter().any(|entry| difference(entry, listed).is_none()) {
        return Ok(got.clone());
    }
    let problem = format!("skills/get gives another `{member}` than skills/list, before and after it");
    context
        .fail(GET_SERVED, problem, &[page, &reply.entries].concat())
        .in_member(["result", "skill", member]);
    Ok(listed.clone())
}

/// The member in which two entries differ. The order of their files means nothing.
fn difference(one: &Value, other: &Value) -> Option<&'static str> {
    let files = |entry: &Value| {
        let facts = |file: &Value| json!([file["uri"], file["digest"], file["size"]]).to_string();
        let mut files: Vec<String> = skills::files_of(entry).iter().map(facts).collect();
        files.sort();
        files
    };
    let member = ["uri", "frontmatter"].into_iter().find(|member| one[member] != other[member]);
    member.or_else(|| (files(one) != files(other)).then_some("resources"))
}
