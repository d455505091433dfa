//! Reads a skill's files, and verifies each as a host must.

use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::{FOLDER_TYPE, difference, file_uris, frontmatter, report_unlisted, unlisted};
use crate::{
    engine::{CaseContext, Stop},
    inventory::RESOURCES,
    peer::client::Reply,
    spec::{RequirementId, resources, rule, skills},
};

pub const READABLE: RequirementId = rule!("skills/file-readable");
pub const DIGEST_MATCHES: RequirementId = rule!("skills/digest-matches");
pub const SIZE_MATCHES: RequirementId = rule!("skills/size-matches");

/// What a file was read as.
pub struct Read {
    pub uri: String,
    pub reply: Reply,
    pub mime_type: Value,
    pub bytes: Vec<u8>,
}

pub async fn check(context: &mut CaseContext<'_>, uri: &str, mut entry: Value) -> Result<(), Stop> {
    let root = skills::root_of(uri).unwrap_or(uri);
    // What lies outside the skill is not ours to read.
    let others = file_uris(&entry).filter(|file| *file != uri && skills::path_within(root, file).is_some());
    let uris = context.first_to_read([uri].into_iter().chain(others).map(str::to_owned), "files of a skill");

    for file_uri in uris {
        context.peer.forget_responses();
        context.subject = Some(file_uri.clone());
        let Some(mut file) = read(context, &file_uri).await? else { continue };
        if mismatch(&entry, &file).is_some() {
            // A host would refresh the entry once, since the skill may have changed since.
            let reply = context.ask("skills/get", json!({"uri": uri})).await?;
            let fresh = &reply.value()["result"]["skill"];
            if fresh["uri"] == uri && difference(&entry, fresh).is_some() {
                entry = fresh.clone();
                let Some(again) = read(context, &file_uri).await? else { continue };
                file = again;
            }
        }
        verify(context, &entry, &file);
        if file_uri == uri {
            frontmatter::judge(context, &entry, &file);
        }
    }
    check_listed_resources(context, uri, root, &entry).await
}

/// A file in the skill's folder that `resources/list` shows, and that can still be read, belongs in the entry.
async fn check_listed_resources(
    context: &mut CaseContext<'_>,
    uri: &str,
    root: &str,
    entry: &Value,
) -> Result<(), Stop> {
    let inventory = context.inventory.clone();
    let files = inventory.items(&RESOURCES).iter().filter(|resource| resource["mimeType"] != FOLDER_TYPE);
    let mut within = files.filter_map(|file| file["uri"].as_str()).filter(|file| {
        skills::path_within(root, file).is_some_and(|path| !path.is_empty() && !path.ends_with('/'))
    });
    let Some(extra) = within.find_map(|file| unlisted(entry, file).filter(|file| *file != uri)) else {
        return Ok(());
    };
    let reply = context.converse("resources/read", json!({"uri": extra})).await?;
    if reply.is_success() {
        report_unlisted(context, uri, extra, &reply.entries);
    }
    Ok(())
}

async fn read(context: &mut CaseContext<'_>, uri: &str) -> Result<Option<Read>, Stop> {
    let reply = context.converse("resources/read", json!({"uri": uri})).await?;
    let item =
        reply.result().and_then(|result| Some(&result["contents"][resources::position_of(uri, result)?]));
    let problem = match (reply.result(), item) {
        (None, _) => Some(format!("it is in a skill's entry, but resources/read got {}", reply.summary())),
        (Some(_), None) => {
            Some("it is in a skill's entry, but resources/read returned nothing for it".to_owned())
        }
        _ => None,
    };
    context.check(READABLE, problem, &reply);
    let Some((item, bytes)) = item.zip(item.and_then(resources::bytes_of)) else { return Ok(None) };
    let mime_type = item["mimeType"].clone();
    Ok(Some(Read { uri: uri.to_owned(), reply, mime_type, bytes }))
}

/// The digest and the size that `entry` gives a file, if they are well formed.
fn promised<'a>(entry: &'a Value, uri: &str) -> Option<(&'a str, u64)> {
    let file = skills::files_of(entry).iter().find(|file| file["uri"] == uri)?;
    Some((file["digest"].as_str()?.strip_prefix("sha256:")?, file["size"].as_u64()?))
}

/// Other bytes nearly always have another size too, so that is not reported beside the digest.
fn mismatch(entry: &Value, file: &Read) -> Option<(RequirementId, String)> {
    let (digest, size) = promised(entry, &file.uri)?;
    let actual = hex::encode(Sha256::digest(&file.bytes));
    let length = file.bytes.len() as u64;
    if !actual.eq_ignore_ascii_case(digest) {
        let problem = format!(
            "the {length} bytes that were read have the digest {actual:.12}…, and the entry says {digest:.12}… for {size} bytes"
        );
        Some((DIGEST_MATCHES, problem))
    } else {
        (length != size)
            .then(|| (SIZE_MATCHES, format!("{length} bytes were read, and the entry says {size}")))
    }
}

fn verify(context: &mut CaseContext<'_>, entry: &Value, file: &Read) {
    if let Some((requirement, problem)) = mismatch(entry, file) {
        context.fail(requirement, problem, &file.reply.entries);
    } else if promised(entry, &file.uri).is_some() {
        context.pass(DIGEST_MATCHES);
        context.pass(SIZE_MATCHES);
    }
}
