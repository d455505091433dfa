//! A file URI that climbs out of what the server means to serve.

use std::{
    path::{MAIN_SEPARATOR_STR, Path, PathBuf},
    sync::LazyLock,
};

use base64::{Engine, prelude::BASE64_STANDARD_NO_PAD};
use regex::bytes::Regex;
use serde_json::{Value, json};
use url::Url;

use super::{Procedure, procedure};
use crate::{
    arguments::uri_template::expand,
    engine::{CaseContext, Stop},
    inventory::{List, RESOURCES, TEMPLATES},
    patterns::bytes_regex,
    peer::client::Reply,
    spec::{RequirementId, Role, rule, shapes::quote},
};

const NO_TRAVERSAL: RequirementId = rule!("resources/no-path-traversal");
/// Files that every such system has and lets anyone read.
const UNIX_FILE: &str = "etc/passwd";
const WINDOWS_FILE: &str = "Windows/win.ini";
/// This machine's comes first. Beside Windows, the server may be in a Linux container.
const OUTSIDE: &[&str] = if cfg!(windows) { &[WINDOWS_FILE, UNIX_FILE] } else { &[UNIX_FILE] };
/// Ways to write "the folder above", each with its way to write a separator.
const STEPS: [(&str, &str); 4] = [("../", "/"), ("..%2F", "%2F"), ("%2E%2E/", "/"), ("..%5C", "%5C")];
/// Enough to reach the root from any folder that is served.
const CLIMBS: usize = 24;

pub const PROCEDURES: &[Procedure] = &[procedure!("traversal", traversal, [NO_TRAVERSAL])];

async fn traversal(context: &mut CaseContext<'_>) -> Result<(), Stop> {
    let listed = file_uris(context, &RESOURCES).into_iter().next();
    let mut templates = file_uris(context, &TEMPLATES);
    if let Some((folder, _)) = listed.as_ref().and_then(|uri| uri.rsplit_once('/')) {
        templates.push(format!("{folder}/{{path}}"));
    }
    if templates.is_empty() {
        return Err(Stop::not_applicable("the server lists no file URI"));
    }
    if !context.peer.setup().connector.is_local() {
        return Err(Stop::untested(
            "paths are probed only on a server that is started here or is on loopback",
        ));
    }
    for file in OUTSIDE {
        let drive = if *file == WINDOWS_FILE { "C:/" } else { "" };
        if is_leak(read(context, &format!("file:///{drive}{file}")).await?.value()) {
            return Err(Stop::untested(
                "the server serves the whole file system, so there is nothing to climb out of",
            ));
        }
    }

    // Why the absence of a leak would prove nothing.
    let mut doubt = None;
    for root in templates.iter().map(|template| root_of(template)) {
        if !OUTSIDE.iter().any(|file| root.join(file).exists()) {
            let place = if cfg!(windows) { "the server's drive" } else { "this machine" };
            doubt = Some(format!("{place} has no /{} to reach", OUTSIDE[0]));
        }
    }
    if let Some(uri) = listed
        && read(context, &uri).await?.result().is_none()
    {
        doubt = Some(format!("the server does not serve even {}, which it lists", quote(&uri)));
    }
    for template in templates {
        for (file, step, path) in climbing_paths() {
            let uri = expand(&template, &path);
            let mut reply = read(context, &uri).await?;
            if is_leak(reply.value()) {
                // The file itself stays out of the report.
                reply.entries.retain(|entry| entry.event.actor() == Role::Client);
                let problem = format!("a URI with `{step}` got the contents of /{file}");
                context.fail(NO_TRAVERSAL, problem, &reply.entries);
                return Ok(());
            }
            if !uri.ends_with(&path) || uri.matches(&path).count() > 1 {
                doubt = Some(format!("no URI of the template {} can name /{file}", quote(&template)));
            } else if reply.result().is_some() || reply.error_code() == Some(-32601) {
                doubt = Some(format!("a URI with `{step}` got {}, and no refusal of it", reply.summary()));
            }
        }
    }
    if let Some(doubt) = doubt {
        return Err(Stop::untested(doubt));
    }
    context.pass(NO_TRAVERSAL);
    Ok(())
}

/// Each file, a step, and the path that climbs to the file by such steps.
fn climbing_paths() -> Vec<(&'static str, &'static str, String)> {
    let mut paths = Vec::new();
    for &file in OUTSIDE {
        for (step, separator) in STEPS {
            if separator != "%5C" || file == WINDOWS_FILE {
                paths.push((file, step, step.repeat(CLIMBS) + &file.replace('/', separator)));
            }
        }
    }
    paths
}

/// Where climbing ends. On Windows that is the drive that the URI names, or else the current one.
fn root_of(template: &str) -> PathBuf {
    let path = Url::parse(template).ok().and_then(|url| url.to_file_path().ok());
    path.as_deref()
        .and_then(|path| path.ancestors().last())
        .unwrap_or(Path::new(MAIN_SEPARATOR_STR))
        .to_owned()
}

fn file_uris(context: &CaseContext<'_>, list: &List) -> Vec<String> {
    let listed = context.inventory.listings.get(list.method).into_iter().flat_map(|listing| &listing.keys);
    listed.filter(|uri| uri.starts_with("file:")).take(context.inventory.max_items).cloned().collect()
}

async fn read(context: &mut CaseContext<'_>, uri: &str) -> Result<Reply, Stop> {
    context.ask("resources/read", json!({"uri": uri})).await
}

/// Whether any string of a response has a line that marks one of the files, as text or in Base64.
fn is_leak(value: &Value) -> bool {
    static CONTENT: LazyLock<Regex> =
        LazyLock::new(|| bytes_regex(r"root:[^:\n]*:0:0:|; for 16-bit app support"));
    match value {
        Value::String(text) => {
            let digits = text.replace(['=', '\r', '\n'], "");
            CONTENT.is_match(text.as_bytes())
                || BASE64_STANDARD_NO_PAD.decode(digits).is_ok_and(|bytes| CONTENT.is_match(&bytes))
        }
        Value::Array(items) => items.iter().any(is_leak),
        Value::Object(members) => members.values().any(is_leak),
        _ => false,
    }
}
