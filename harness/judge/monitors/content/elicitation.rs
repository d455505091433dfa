//! A server's elicitations: their modes, links and ids.

use std::{
    collections::HashSet,
    hash::{BuildHasher, RandomState},
    sync::LazyLock,
};

use regex::Regex;
use serde_json::Value;
use url::{Host, Url};

use super::{Place, asks, definitions::judge_validity};
use crate::{
    judge::{Conversation, Message, Verdicts, monitors::Monitor},
    patterns::regex,
    spec::{Role, shapes},
};

checks! {
    DECLARED_MODES = "elicitation/declared-modes-only",
    HTTPS = "elicitation/url-uses-https",
    NO_LINKS = "elicitation/no-links-in-forms",
    COMPLETE_HAS_ID = "elicitation/complete-has-id",
}

const MAX_IDS: usize = 100_000;

/// A URL that is marked up or that the reader is sent to, as opposed to one given as an example.
static LINK: LazyLock<Regex> = LazyLock::new(|| {
    regex(r"(?i)(\]\(|href=.?|\b(click|visit|open|go to|see|follow|(log|sign) ?in)\b[^.\n]*)https?://")
});

#[derive(Default)]
pub struct Elicitation {
    hasher: RandomState,
    /// The hash of each `elicitationId` issued.
    issued: HashSet<u64>,
    /// An elicitation had no usable id, or there were too many to remember.
    has_lost_track: bool,
}

impl Monitor for Elicitation {
    fn message(&mut self, message: &Message, conversation: &Conversation, verdicts: &mut Verdicts) {
        if message.from != Role::Server || !verdicts.applies(DECLARED_MODES) {
            return;
        }
        let mut problems = None;
        for ask in asks(message, conversation).iter().filter(|ask| ask.method == "elicitation/create") {
            let params = ask.place.at("params");
            let mode = params.value.get("mode").map_or(Some("form"), Value::as_str);
            let Some(mode @ ("form" | "url")) = mode else { continue };
            // Elicitation that was not declared at all is a fault of its own.
            if let Some(declared) = ask.client_capabilities.get("elicitation") {
                let is_declared =
                    declared.get(mode).is_some() || mode == "form" && declared.get("url").is_none();
                params.check(
                    verdicts,
                    DECLARED_MODES,
                    is_declared,
                    &format!("uses {mode} mode, which the client did not declare"),
                );
            }
            if mode == "url" {
                self.judge_url(&params, verdicts);
                continue;
            }
            judge_links(&params, verdicts);
            let schema = params.at("requestedSchema");
            let problems = problems.get_or_insert_with(|| shape_problems(message, conversation));
            if schema.value.is_object()
                && !problems.iter().any(|problem| problem.path.starts_with(&schema.path))
            {
                judge_validity(&schema, verdicts);
            }
        }

        let root = Place::root(message);
        if message.error_code() == Some(-32042) && !conversation.revision.is_modern() {
            root.at("error")
                .at("data")
                .at("elicitations")
                .items()
                .iter()
                .for_each(|params| self.judge_url(params, verdicts));
        } else if message.method() == "notifications/elicitation/complete" && !self.has_lost_track {
            let id = root.at("params").at("elicitationId");
            if let Some(text) = id.value.as_str() {
                let is_issued = self.issued.contains(&self.hasher.hash_one(text));
                id.check(
                    verdicts,
                    COMPLETE_HAS_ID,
                    is_issued,
                    &format!("{} was never issued to this client", id.shown()),
                );
            }
        }
    }
}

fn shape_problems(message: &Message, conversation: &Conversation) -> Vec<shapes::Problem> {
    let outcome = match message.request() {
        Some(request) => {
            Some(shapes::result(conversation.revision, Role::Client, request.value(), message.value()))
        }
        None => shapes::call(conversation.revision, Role::Server, message.value()),
    };
    outcome.unwrap_or_default().problems
}

impl Elicitation {
    fn judge_url(&mut self, params: &Place, verdicts: &mut Verdicts) {
        match params.value["elicitationId"].as_str() {
            Some(id) if self.issued.len() < MAX_IDS => _ = self.issued.insert(self.hasher.hash_one(id)),
            _ => self.has_lost_track = true,
        }
        let place = params.at("url");
        let Some(url) = place.value.as_str().and_then(|text| Url::parse(text).ok()) else { return };
        let is_development = match url.host() {
            Some(Host::Domain(name)) => {
                name.rsplit('.').next().is_some_and(|last| ["localhost", "local", "test"].contains(&last))
            }
            Some(Host::Ipv4(address)) => {
                address.is_loopback() || address.is_private() || address.is_unspecified()
            }
            Some(Host::Ipv6(address)) => address.is_loopback(),
            None => false,
        };
        if url.scheme() == "https" || !is_development {
            place.check(
                verdicts,
                HTTPS,
                url.scheme() == "https",
                &format!("{} is not an https URL", place.shown()),
            );
        }
    }
}

fn judge_links(params: &Place, verdicts: &mut Verdicts) {
    let fields = params.at("requestedSchema").at("properties").members();
    let labels = fields.iter().flat_map(|(_, field)| [field.at("title"), field.at("description")]);
    for place in labels.chain([params.at("message")]) {
        if let Some(text) = place.value.as_str() {
            place.check(verdicts, NO_LINKS, !LINK.is_match(text), "holds a link for the user to follow");
        }
    }
}

#[cfg(test)]
mod tests {
    use super::{super::table::*, *};

    fn form(talk: Talk, changes: Value) -> Talk {
        let params = json!({"message": "A site such as https://example.com?", "requestedSchema": {"type": "object", "properties": {}}});
        talk.ask("elicitation/create", merged(params, changes))
    }

    fn url_params(changes: Value) -> Value {
        merged(
            json!({"mode": "url", "message": "", "url": "https://example.com", "elicitationId": "e"}),
            changes,
        )
    }

    fn url(talk: Talk, changes: Value) -> Talk {
        talk.ask("elicitation/create", url_params(changes))
    }

    #[test]
    fn requests_are_judged_alike_in_both_eras() {
        for revision in [LEGACY, MODERN] {
            let (able, plain) =
                (|| talk(revision), || talk_with(revision, json!({"elicitation": {}}), json!({"tools": {}})));
            let field = |field| {
                form(able(), json!({"requestedSchema": {"type": "object", "properties": {"a": field}}}))
            };
            expect([
                (Held(DECLARED_MODES), form(plain(), json!({}))),
                (Broken(DECLARED_MODES), url(plain(), json!({}))),
                (Held(NO_LINKS), form(able(), json!({}))),
                (Broken(NO_LINKS), form(able(), json!({"message": "Please visit https://example.com"}))),
                (Held(HTTPS), url(able(), json!({}))),
                (Clean, url(able(), json!({"url": "http://localhost:3000"}))),
                (Broken(HTTPS), url(able(), json!({"url": "http://example.com"}))),
                (Broken(rule!("elicitation/url-params")), url(able(), json!({"url": "example"}))),
                (Broken(rule!("elicitation/message-present")), form(able(), json!({"message": "-"}))),
                (Held(rule!("elicitation/form-params")), field(json!({"type": "string", "enum": ["a"]}))),
                (Broken(rule!("elicitation/form-params")), field(json!({"type": "object"}))),
                (Broken(rule!("elicitation/form-params")), field(json!({"type": "text"}))),
                (
                    Broken(rule!("json-schema/valid-for-dialect")),
                    field(json!({"type": "string", "minLength": -1})),
                ),
            ]);
        }
    }

    #[test]
    fn ids_are_followed() {
        let complete = |talk: Talk, id| talk.notify("elicitation/complete", json!({"elicitationId": id}));
        let refused =
            |changes| talk(LEGACY).calling().error(-32042, json!({"elicitations": [url_params(changes)]}));
        expect([
            (Held(COMPLETE_HAS_ID), complete(url(talk(LEGACY), json!({})), "e")),
            (Held(COMPLETE_HAS_ID), complete(refused(json!({})), "e")),
            (Broken(COMPLETE_HAS_ID), complete(url(talk(LEGACY), json!({})), "other")),
            (
                Broken(rule!("elicitation/url-has-id")),
                complete(url(talk(LEGACY), json!({"elicitationId": "-"})), "e"),
            ),
            (Held(rule!("elicitation/required-error-data")), refused(json!({}))),
            (Broken(rule!("elicitation/required-error-data")), refused(json!({"mode": "form"}))),
            (Broken(rule!("lifecycle/negotiated-version-kept")), url(talk(JUNE), json!({}))),
            (Broken(rule!("lifecycle/negotiated-version-kept-advised")), form(talk(FIRST), json!({}))),
        ]);
    }
}
