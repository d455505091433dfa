//! What a `subscriptions/listen` request is sent: an acknowledgement, then only what it asked for.

use std::{collections::HashSet, sync::Arc};

use serde_json::Value;
use url::Url;

use super::{EraWatch, Place, answer, is_call, items};
use crate::{
    judge::{Conversation, Message, Sent, Seq, Verdicts, id_text, monitors::Monitor},
    spec::{Role, Transport, keys},
};

checks! {
    ONLY_REQUESTED = "subscriptions/only-requested-types",
    ACKNOWLEDGED_FIRST = "subscriptions/acknowledged-first",
    HAS_ID = "subscriptions/id-on-notifications",
}

const LISTEN: &str = "subscriptions/listen";
const ACKNOWLEDGED: &str = "notifications/subscriptions/acknowledged";

#[derive(Default)]
pub struct Subscriptions {
    era: EraWatch,
    /// The open listen requests that have been sent something.
    started: HashSet<Seq>,
}

impl Monitor for Subscriptions {
    fn message(&mut self, message: &Message, conversation: &Conversation, verdicts: &mut Verdicts) {
        if message.from != Role::Server || !self.era.is_modern(message, conversation) {
            return;
        }
        if message.method() == LISTEN
            && let Some((listen, _)) = answer(message, conversation)
        {
            if !self.started.remove(&listen.entry.seq) {
                let problem = "ends a subscription that was never acknowledged";
                Place::root(message).at("result").fail(verdicts, ACKNOWLEDGED_FIRST, problem);
            }
        } else if is_call(message) && is_wanted(message, &Value::Null).is_some() {
            self.judge_notification(message, conversation, verdicts);
        }
    }
}

impl Subscriptions {
    fn judge_notification(
        &mut self,
        message: &Message,
        conversation: &Conversation,
        verdicts: &mut Verdicts,
    ) {
        let root = Place::root(message);
        let (method, id) =
            (root.at("method"), root.at("params").at("_meta").at(keys::SUBSCRIPTION_ID).general());
        let is_listen = |request: &&Arc<Sent>| request.method() == LISTEN;
        let is_named = |listen: &&Arc<Sent>| listen.id().is_some_and(|own| id_text(own) == id_text(id.value));
        let wants = |listen: &&Arc<Sent>| is_wanted(message, &listen.params()["notifications"]) == Some(true);
        let is_acknowledgement = message.method() == ACKNOWLEDGED;

        let mut open: Vec<_> = conversation.open_requests(Role::Client).filter(is_listen).collect();
        self.started.retain(|seq| open.iter().any(|listen| listen.entry.seq == *seq));
        if conversation.transport == Transport::Http {
            open.retain(|listen| listen.entry.event.exchange() == message.exchange());
            // On another request's stream, it breaks the rule on what such streams carry.
            if open.is_empty() {
                return;
            }
        }
        // Without the right id, it is taken for the subscription that it suits best.
        let suitability = |listen: &&Arc<Sent>| {
            (is_named(listen), wants(listen), self.started.contains(&listen.entry.seq) != is_acknowledgement)
        };
        let listen = open.into_iter().rev().max_by_key(suitability);
        // A notification may cross the end of its subscription.
        if !listen.as_ref().is_some_and(is_named)
            && conversation.answered(Role::Client).filter(is_listen).any(|ended| is_named(&ended))
        {
            return;
        }
        let Some(listen) = listen else {
            method.fail(
                verdicts,
                ONLY_REQUESTED,
                &format!("{} was sent outside any subscription", method.shown()),
            );
            return;
        };

        if !wants(&listen) {
            let place =
                if message.method().ends_with("/updated") { root.at("params").at("uri") } else { method };
            place
                .fail(
                    verdicts,
                    ONLY_REQUESTED,
                    &format!("{} is not in the subscription's filter", place.shown()),
                )
                .citing(&listen.entry);
            return;
        }
        if !is_acknowledgement {
            verdicts.pass(ONLY_REQUESTED);
        }
        let problem = format!(
            "expected the id of the listen request, found {}",
            if id.value.is_null() { "none".into() } else { id.shown() }
        );
        id.check(verdicts, HAS_ID, is_named(&listen), &problem);
        if self.started.insert(listen.entry.seq) {
            let problem = format!("{} came before the acknowledgement", method.shown());
            method.check(verdicts, ACKNOWLEDGED_FIRST, is_acknowledgement, &problem);
        }
    }
}

/// Whether `filter` asks for `notification`; `None` if that is no kind that subscriptions deliver.
fn is_wanted(notification: &Message, filter: &Value) -> Option<bool> {
    Some(match notification.method() {
        ACKNOWLEDGED => true,
        "notifications/tools/list_changed" => filter["toolsListChanged"] == true,
        "notifications/prompts/list_changed" => filter["promptsListChanged"] == true,
        "notifications/resources/list_changed" => filter["resourcesListChanged"] == true,
        "notifications/tasks" => {
            items(&filter["taskIds"]).any(|(_, id)| *id == notification.params()["taskId"])
        }
        "notifications/resources/updated" => {
            // An update may name a part of the resource that was subscribed to.
            let normal = |uri: &str| Url::parse(uri).map_or_else(|_| uri.to_owned(), String::from);
            let updated = notification.params()["uri"].as_str().map(normal);
            let mut subscribed = items(&filter["resourceSubscriptions"]).filter_map(|(_, uri)| uri.as_str());
            subscribed.any(|uri| updated.as_ref().is_none_or(|updated| updated.starts_with(&normal(uri))))
        }
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use super::{super::table::*, *};

    #[test]
    fn deliveries_are_judged() {
        let filter =
            json!({"notifications": {"toolsListChanged": true, "resourceSubscriptions": ["a://b/"]}});
        let on = |id: Value| json!({"_meta": {keys::SUBSCRIPTION_ID: id}});
        let listening = || talk(MODERN).request(LISTEN, filter.clone());
        let acknowledge =
            |talk: Talk, id| talk.notify("subscriptions/acknowledged", merged(filter.clone(), on(id)));
        let started = || acknowledge(listening(), json!(2));
        let updated =
            |uri: &str| started().notify("resources/updated", merged(on(json!(2)), json!({"uri": uri})));
        expect([
            (Held(ACKNOWLEDGED_FIRST), started()),
            (
                Broken(ACKNOWLEDGED_FIRST),
                acknowledge(listening().notify("tools/list_changed", on(json!(2))), json!(2)),
            ),
            (Broken(ACKNOWLEDGED_FIRST), listening().result(on(json!(2)))),
            (Held(HAS_ID), started().result(on(json!(2))).notify("tools/list_changed", on(json!(2)))),
            (Broken(HAS_ID), acknowledge(listening(), json!("2")).notify("tools/list_changed", on(json!(2)))),
            (Broken(HAS_ID), started().notify("tools/list_changed", json!({}))),
            (Held(ONLY_REQUESTED), updated("a://b/part")),
            (Broken(ONLY_REQUESTED), updated("a://other")),
            (Broken(ONLY_REQUESTED), started().notify("prompts/list_changed", on(json!(2)))),
            (Broken(ONLY_REQUESTED), talk(MODERN).notify("tools/list_changed", json!({}))),
            (Clean, talk(LEGACY).notify("tools/list_changed", json!({}))),
        ]);
    }

    #[test]
    fn over_http_the_id_is_that_of_the_stream() {
        let filter = || json!({"notifications": {}});
        let is_wrong = |id: u8| {
            let both = talk(MODERN).request(LISTEN, filter()).request(LISTEN, filter());
            let params = merged(filter(), json!({"_meta": {keys::SUBSCRIPTION_ID: id}}));
            both.notify("subscriptions/acknowledged", params).breaks_over_http(HAS_ID, &[])
        };
        assert_eq!([is_wrong(2), is_wrong(3)], [true, false]);
    }
}
