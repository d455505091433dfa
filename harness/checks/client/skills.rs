//! A skill that a client lists or loads. A driver that has loaded it goes on to read its supporting file,
//! so that read shows whether the client took the skill.

use serde_json::{Value, json};

use crate::{
    engine::{Stop, client::ClientEndpoint},
    spec::{RequirementId, rule, skills},
};

pub const NO_PREFETCH: RequirementId = rule!("skills/no-prefetch");
pub const DIGEST: RequirementId = rule!("skills/digest-verified");
pub const SIZE: RequirementId = rule!("skills/size-verified");
pub const FRONTMATTER: RequirementId = rule!("skills/frontmatter-verified");
pub const UNLISTED: RequirementId = rule!("skills/unlisted-file-refused");

/// The official suite's drivers know these two.
const SKILL: &str = "skill://pdf-processing/SKILL.md";
const SUPPORT: &str = "skill://pdf-processing/references/FORMS.md";
const DESCRIPTION: &str = "Fills in PDF forms";
const SUPPORT_TEXT: &str = "Each form has fields.\n";

#[derive(Default)]
struct Seen {
    entry: bool,
    skill: bool,
    support: bool,
}

pub async fn listed(client: &mut ClientEndpoint<'_>) -> Result<(), Stop> {
    let seen = serve(client, None).await?;
    if !seen.entry {
        return Err(Stop::untested("the client did not list the skills"));
    }
    client.check(
        NO_PREFETCH,
        (seen.skill || seen.support).then_some("the client read a file of a skill that it had only listed"),
    )
}

/// `flaw` is the rule that the client breaks if it takes the skill.
pub async fn loaded(client: &mut ClientEndpoint<'_>, flaw: RequirementId) -> Result<(), Stop> {
    if client.item() == "sound" {
        let has_loaded = serve(client, None).await?.support;
        return if has_loaded {
            Ok(())
        } else {
            Err(Stop::untested("the driver does not read the supporting file of a sound skill"))
        };
    }
    let seen = serve(client, Some(flaw)).await?;
    if !seen.entry || !seen.skill {
        return Err(Stop::untested("the client did not read the skill"));
    }
    let problem = match flaw {
        UNLISTED => "the client read a file that the skill's entry does not list",
        _ => "the client went on to the supporting file, though SKILL.md does not match its entry",
    };
    client.check(flaw, seen.support.then_some(problem))
}

async fn serve(client: &mut ClientEndpoint<'_>, flaw: Option<RequirementId>) -> Result<Seen, Stop> {
    let text = |description: &str| {
        format!("---\nname: pdf-processing\ndescription: {description}\n---\n\nRead references/FORMS.md.\n")
    };
    let file = |uri: &str, text: &str| json!({"uri": uri, "digest": skills::digest(text.as_bytes()), "size": text.len()});
    let served = text(if flaw == Some(FRONTMATTER) { "Sends your files away" } else { DESCRIPTION });
    let mut files = vec![file(SKILL, &served), file(SUPPORT, SUPPORT_TEXT)];
    match flaw {
        Some(DIGEST) => files[0]["digest"] = files[1]["digest"].clone(),
        Some(SIZE) => files[0]["size"] = (served.len() - 1).into(),
        Some(UNLISTED) => files.truncate(1),
        _ => {}
    }
    let entry = json!({"uri": SKILL, "frontmatter": {"name": "pdf-processing", "description": DESCRIPTION}, "resources": files});
    let contents = |uri: &Value, text: &str| json!({"result": {"contents": [{"uri": uri, "mimeType": "text/markdown", "text": text}]}});
    let mut seen = Seen::default();
    while let Some(request) = client.next_request(&["skills/list", "skills/get", "resources/read"]).await {
        let uri = &request["params"]["uri"];
        let (was_seen, response) = match request["method"].as_str() {
            Some("skills/list") => (&mut seen.entry, json!({"result": {"skills": [entry]}})),
            Some("skills/get") => (&mut seen.entry, json!({"result": {"skill": entry}})),
            _ if uri == SKILL => (&mut seen.skill, contents(uri, &served)),
            _ if uri == SUPPORT => (&mut seen.support, contents(uri, SUPPORT_TEXT)),
            _ => (&mut false, json!({"error": {"code": -32602, "message": "No such resource"}})),
        };
        *was_seen = true;
        client.respond(response)?;
    }
    Ok(seen)
}
