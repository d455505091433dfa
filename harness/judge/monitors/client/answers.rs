//! A client's answers to what a server asks: as responses, or within `inputResponses`.

use std::time::Duration;

use serde_json::Value;

use super::Monitor;
use crate::{
    judge::{Conversation, Entry, Event, Form, Message, Verdicts},
    spec::{
        RequirementId, Role,
        json_schema::{self, Validation},
        shapes::{path_text, show},
    },
};

checks! {
    PING = "ping/answered-empty",
    ROOTS_DECLARED = "roots/capability-declared",
    ROOT_IS_FILE = "roots/uri-is-file",
    ROOTS_UNSUPPORTED = "roots/unsupported-code",
    SAMPLING_DECLARED = "sampling/capability-declared",
    TOOLS_DECLARED = "sampling/tools-capability-declared",
    TOOLS_REFUSED = "sampling/undeclared-tools-refused",
    TOOL_REQUIRED = "sampling/tool-choice-required",
    NO_TOOL = "sampling/tool-choice-none",
    ELICITATION_DECLARED = "elicitation/capability-declared",
    CONTENT_MATCHES = "elicitation/client-content-matches-schema",
    UNDECLARED_MODE = "elicitation/undeclared-mode-code",
}

/// Other requests may wait on a person, but a ping does not.
const PING_PATIENCE: Duration = Duration::from_secs(30);

#[derive(Default)]
pub struct Answers;

impl Monitor for Answers {
    fn event(&mut self, entry: &Entry, conversation: &Conversation, verdicts: &mut Verdicts) {
        if !matches!(*entry.event, Event::InputClosed) {
            return;
        }
        let mut open = conversation.open_requests(Role::Server);
        if let Some(ping) =
            open.find(|sent| sent.method() == "ping" && entry.at > sent.entry.at + PING_PATIENCE)
        {
            verdicts.fail(PING, "ping", "the ping was never answered").citing(&ping.entry);
        }
    }

    fn message(&mut self, message: &Message, conversation: &Conversation, verdicts: &mut Verdicts) {
        let asked =
            message.request().filter(|sent| message.from == Role::Client && sent.form == Form::Request);
        let Some(asked) = asked else { return };
        let declared = conversation.capabilities(Role::Client).unwrap_or(&Value::Null);
        let answer =
            Answer { asked: asked.value(), declared, path: vec!["result".to_owned()], cited: &asked.entry };
        match message.result() {
            Some(result) => answer.judge(result, verdicts),
            None => answer.judge_refusal(message.error_code(), verdicts),
        }
    }
}

/// The circumstances of one answer.
pub(super) struct Answer<'a> {
    /// The server's `method` and `params`.
    pub asked: &'a Value,
    /// The client's capabilities.
    pub declared: &'a Value,
    /// Where the result lies in its message.
    pub path: Vec<String>,
    pub cited: &'a Entry,
}

impl Answer<'_> {
    fn method(&self) -> &str {
        self.asked["method"].as_str().unwrap_or_default()
    }

    fn check(&self, verdicts: &mut Verdicts, requirement: RequirementId, problem: Option<String>) {
        let violation = verdicts.check(requirement, self.method(), problem);
        violation.map(|violation| violation.in_member(&self.path).citing(self.cited));
    }

    /// Judges that the client served the request only if it declared `capability`.
    fn is_declared(&self, capability: &str, requirement: RequirementId, verdicts: &mut Verdicts) -> bool {
        let is_declared = !self.declared[capability].is_null();
        let problem = format!("the client served `{}` without declaring `{capability}`", self.method());
        self.check(verdicts, requirement, (!is_declared).then_some(problem));
        is_declared
    }

    fn offers_tools(&self) -> bool {
        ["tools", "toolChoice"].iter().any(|member| !self.asked["params"][member].is_null())
    }

    /// The mode of an elicitation, if the client declared elicitation and not that mode.
    fn undeclared_mode(&self) -> Option<&str> {
        let modes = self.declared["elicitation"].as_object()?;
        let mode = self.asked["params"]["mode"].as_str().unwrap_or("form");
        let is_declared = modes.contains_key(mode) || mode == "form" && !modes.contains_key("url");
        (!is_declared).then_some(mode)
    }

    pub fn judge(&self, result: &Value, verdicts: &mut Verdicts) {
        match self.method() {
            "ping" => {
                let Some(members) = result.as_object() else { return };
                let extra = members.keys().find(|name| *name != "_meta");
                self.check(verdicts, PING, extra.map(|name| format!("the result has the member `{name}`")));
            }
            "roots/list" => {
                self.is_declared("roots", ROOTS_DECLARED, verdicts);
                for uri in result["roots"].as_array().into_iter().flatten().map(|root| &root["uri"]) {
                    let Some(text) = uri.as_str() else { continue };
                    let is_file = text.get(..7).is_some_and(|scheme| scheme.eq_ignore_ascii_case("file://"));
                    let problem = (!is_file).then(|| format!("the root {} is no file:// URI", show(uri)));
                    self.check(verdicts, ROOT_IS_FILE, problem);
                }
            }
            "sampling/createMessage" if self.is_declared("sampling", SAMPLING_DECLARED, verdicts) => {
                self.judge_sample(&result["content"], verdicts);
            }
            "elicitation/create" if result["action"] == "accept" => {
                self.is_declared("elicitation", ELICITATION_DECLARED, verdicts);
                self.judge_mode(None, verdicts);
                self.judge_form(result, verdicts);
            }
            "elicitation/create" => self.judge_mode(None, verdicts),
            _ => {}
        }
    }

    fn judge_sample(&self, content: &Value, verdicts: &mut Verdicts) {
        let blocks = content.as_array().map_or(std::slice::from_ref(content), Vec::as_slice);
        let uses_tool = blocks.iter().any(|block| block["type"] == "tool_use");
        if !self.offers_tools() {
            return;
        }
        if self.declared["sampling"]["tools"].is_null() {
            let problem = "a request with tools was fulfilled, though `sampling.tools` is not declared";
            let requirement = if uses_tool { TOOLS_DECLARED } else { TOOLS_REFUSED };
            return self.check(verdicts, requirement, Some(problem.to_owned()));
        }
        verdicts.pass(TOOLS_DECLARED);
        let (requirement, is_broken, problem) = match self.asked["params"]["toolChoice"]["mode"].as_str() {
            Some("required") => (TOOL_REQUIRED, !uses_tool, "a tool was required, and the reply uses none"),
            Some("none") => (NO_TOOL, uses_tool, "tools were ruled out, and the reply uses one"),
            _ => return,
        };
        self.check(verdicts, requirement, is_broken.then(|| problem.to_owned()));
    }

    fn judge_form(&self, result: &Value, verdicts: &mut Verdicts) {
        let Some(schema) = self.asked["params"].get("requestedSchema") else { return };
        let empty = Value::Object(Default::default());
        match json_schema::violation(schema, result.get("content").unwrap_or(&empty)) {
            Validation::Valid => verdicts.pass(CONTENT_MATCHES),
            Validation::Invalid(faults) => {
                for fault in faults {
                    let member = path_text(&[vec!["content".to_owned()], fault.path].concat());
                    let violation =
                        verdicts.fail(CONTENT_MATCHES, self.method(), format!("{member}: {}", fault.problem));
                    violation.in_member(&self.path).citing(self.cited).with_detail(fault.keyword);
                }
            }
            Validation::Unknown(_) => {}
        }
    }

    fn judge_mode(&self, code: Option<i64>, verdicts: &mut Verdicts) {
        if let Some(mode) = self.undeclared_mode() {
            let problem =
                format!("the client did not declare {mode} mode, and answered with {}", outcome(code));
            self.check(verdicts, UNDECLARED_MODE, (code != Some(-32602)).then_some(problem));
        }
    }

    fn judge_refusal(&self, code: Option<i64>, verdicts: &mut Verdicts) {
        // An error without a usable code is a fault of its own.
        if code.is_none() {
            return;
        }
        match self.method() {
            "ping" => {
                self.check(verdicts, PING, Some(format!("the ping was answered with {}", outcome(code))))
            }
            "roots/list" if self.declared["roots"].is_null() => {
                let problem = format!("a client without roots answered with {}", outcome(code));
                self.check(verdicts, ROOTS_UNSUPPORTED, (code != Some(-32601)).then_some(problem));
            }
            "sampling/createMessage"
                if self.offers_tools() && self.declared["sampling"]["tools"].is_null() =>
            {
                verdicts.pass(TOOLS_REFUSED);
            }
            "elicitation/create" => self.judge_mode(code, verdicts),
            _ => {}
        }
    }
}

fn outcome(code: Option<i64>) -> String {
    code.map_or("a result".to_owned(), |code| format!("error {code}"))
}
