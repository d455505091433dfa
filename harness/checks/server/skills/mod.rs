//! The Skills extension: its listing, held against what can be read.

mod directories;
mod files;
pub mod frontmatter;

use std::{
    collections::{BTreeMap, BTreeSet, HashMap, HashSet},
    sync::LazyLock,
};

use regex::Regex;
use serde_json::{Value, json};

use super::{Procedure, paging::read_all, procedure};
use crate::{
    case::Skip,
    engine::{CaseContext, Stop},
    inventory::{List, Listing, RESOURCES},
    judge::Entry,
    patterns::regex,
    spec::{RequirementId, rule, shapes::quote, skills},
};

const LIST_SERVED: RequirementId = rule!("skills/list-served");
const GET_SERVED: RequirementId = rule!("skills/get-served");
const NAMES_UNIQUE: RequirementId = rule!("skills/names-unique");
const COMPLETE: RequirementId = rule!("skills/manifest-complete");

/// The whole list is read again for only so many skills whose entries differ.
const MAX_RELISTINGS: usize = 5;
const NO_SKILL: &str = "the server lists no skill";
const FOLDER_TYPE: &str = "inode/directory";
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
    let unlisted = unlisted_skills(context, &listing).await?;
    if listing.keys.is_empty() && unlisted.is_empty() {
        return Err(Skip::untested(NO_SKILL).into());
    }
    let mut relistings = 0;
    for (index, uri, listed) in to_try(context, &listing.items) {
        context.subject = Some(uri.to_owned());
        let entry = check_get(context, uri, listed, evidence_of(&listing, index), &mut relistings).await?;
        files::check(context, uri, entry).await?;
    }
    for (_, uri, entry) in to_try(context, &unlisted) {
        context.pass(GET_SERVED);
        files::check(context, uri, entry.clone()).await?;
    }
    Ok(())
}

/// Each entry with its position and URI.
fn to_try<'a>(context: &mut CaseContext<'_>, entries: &'a [Value]) -> Vec<(usize, &'a str, &'a Value)> {
    let with_uri =
        entries.iter().enumerate().filter_map(|(index, entry)| Some((index, entry["uri"].as_str()?, entry)));
    context.first_to_read(with_uri, "skills")
}

/// A listing may be partial. These are the entries of the skills that only the instructions or the resources name.
async fn unlisted_skills(context: &mut CaseContext<'_>, listing: &Listing) -> Result<Vec<Value>, Stop> {
    static MENTION: LazyLock<Regex> = LazyLock::new(|| regex(r"[a-zA-Z][\w+.-]*://\S+?/SKILL\.md"));
    let inventory = context.inventory.clone();
    let instructions = inventory.opening.reply.value()["result"]["instructions"].as_str().unwrap_or_default();
    let resources = inventory.items(&RESOURCES).iter().filter_map(|resource| resource["uri"].as_str());
    let mut uris: BTreeSet<&str> = MENTION.find_iter(instructions).map(|found| found.as_str()).collect();
    uris.extend(resources.filter(|uri| skills::root_of(uri).is_some()));
    for listed in &listing.keys {
        uris.remove(listed.as_str());
    }
    let mut entries = Vec::new();
    for uri in context.first_to_read(uris, "skills that skills/list leaves out") {
        // An error says only that it is no skill, which is the server's to decide.
        let reply = context.ask("skills/get", json!({"uri": uri})).await?;
        entries
            .extend(reply.result().map(|result| result["skill"].clone()).filter(|entry| entry["uri"] == uri));
    }
    Ok(entries)
}

/// The exchange that brought the entry at `index`.
fn evidence_of(listing: &Listing, index: usize) -> &[Entry] {
    listing.pages.iter().rfind(|page| page.start <= index).map_or(&[], |page| &page.entries)
}

/// What only the whole listing shows.
fn judge_together(context: &mut CaseContext<'_>, listing: &Listing) {
    let mut uris_by_name = HashMap::new();
    let mut by_root = HashMap::new();
    for entry in listing.items.iter().filter(|entry| entry["resources"].is_array()) {
        if let Some(root) = entry["uri"].as_str().and_then(skills::root_of) {
            by_root.insert(root, (entry, HashSet::<&str>::from_iter(file_uris(entry))));
        }
    }
    for (index, entry) in listing.items.iter().enumerate() {
        let (Some(uri), Some(name)) = (entry["uri"].as_str(), entry["frontmatter"]["name"].as_str()) else {
            continue;
        };
        context.subject = Some(uri.to_owned());
        match uris_by_name.insert(name, uri) {
            // A cursor that came round again has been reported.
            Some(other) if other == uri && !listing.is_whole => {}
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
        for (outer, its_files) in folders_above.filter_map(|folder| by_root.get(folder)) {
            if let Some(missing) = file_uris(entry).find(|file| !its_files.contains(file)) {
                context.subject = outer["uri"].as_str().map(str::to_owned);
                let problem = format!("its entry lacks {}, a file of a nested skill", quote(missing));
                context.fail(COMPLETE, problem, evidence_of(listing, index)).with_detail("nested skill");
            }
        }
    }
    context.subject = None;
}

fn file_uris(entry: &Value) -> impl Iterator<Item = &str> {
    skills::files_of(entry).iter().filter_map(|file| file["uri"].as_str())
}

/// `uri`, if `entry` has a list of files that lacks it.
fn unlisted<'a>(entry: &Value, uri: &'a str) -> Option<&'a str> {
    entry["resources"].as_array()?.iter().all(|file| file["uri"] != uri).then_some(uri)
}

/// `evidence` shows that the folder of the skill at `uri` has `file`.
fn report_unlisted(context: &mut CaseContext<'_>, uri: &str, file: &str, evidence: &[Entry]) {
    context.subject = Some(uri.to_owned());
    let problem = format!("its entry lacks {}, which its folder has", quote(file));
    context.fail(COMPLETE, problem, evidence).with_detail("folder");
}

/// Returns the newest entry that the server gave for the skill.
async fn check_get(
    context: &mut CaseContext<'_>,
    uri: &str,
    listed: &Value,
    page: &[Entry],
    relistings: &mut usize,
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
    let Some(part) = difference(listed, got) else {
        context.pass(GET_SERVED);
        return Ok(got.clone());
    };
    *relistings += 1;
    if *relistings > MAX_RELISTINGS {
        return Ok(got.clone());
    }
    // Each is a snapshot, so the skill may have changed in between.
    let (again, _) = read_all(context, &SKILLS).await?;
    if !again.items.iter().any(|entry| difference(entry, listed).is_none()) {
        return Ok(got.clone());
    }
    let problem = format!("skills/list and skills/get disagree on {part}");
    context.fail(GET_SERVED, problem, &[page, &reply.entries].concat()).in_member(["result", "skill"]);
    Ok(listed.clone())
}

/// The first part in which two entries differ, in words. The order of their files means nothing.
fn difference(one: &Value, other: &Value) -> Option<String> {
    fn files(entry: &Value) -> BTreeMap<&str, [&Value; 2]> {
        let files = skills::files_of(entry).iter();
        files
            .map(|file| (file["uri"].as_str().unwrap_or_default(), [&file["digest"], &file["size"]]))
            .collect()
    }
    if let Some(member) = ["uri", "frontmatter"].into_iter().find(|member| one[member] != other[member]) {
        return Some(format!("its `{member}`"));
    }
    let (one, other) = (files(one), files(other));
    let file = one.keys().chain(other.keys()).find(|file| one.get(*file) != other.get(*file))?;
    let is_in_both = one.contains_key(file) && other.contains_key(file);
    Some(if is_in_both {
        format!("the digest or size of {}", quote(file))
    } else {
        format!("whether it has {}", quote(file))
    })
}
