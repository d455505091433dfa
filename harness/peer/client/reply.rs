//! What came back for something that was sent.

use serde_json::Value;

use super::unmarked_error;
use crate::{
    judge::{Entry, Message},
    spec::wire::Headers,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    Answered,
    /// No response came, and the server has shown that none will: it ended the exchange, or went on
    /// to answer later requests.
    Silent,
    TimedOut,
    /// Still reporting progress when we had to stop waiting.
    StillWorking,
    /// The connection was lost.
    Closed,
}

#[derive(Clone, Debug)]
pub struct Reply {
    pub ending: Ending,
    pub responses: Vec<Message>,
    pub status: Option<u16>,
    pub headers: Headers,
    /// What was sent and what came back, in order.
    pub entries: Vec<Entry>,
    /// The response that a task stands for, once it has been followed to its end.
    pub outcome: Option<Value>,
}

impl Reply {
    /// The first response, or a task's outcome; null if there is none.
    pub fn value(&self) -> &Value {
        self.outcome.as_ref().or(self.responses.first().map(Message::value)).unwrap_or(&Value::Null)
    }

    pub fn result(&self) -> Option<&Value> {
        match &self.outcome {
            Some(outcome) => outcome.get("result"),
            None => self.responses.first()?.result(),
        }
    }

    pub fn error_code(&self) -> Option<i64> {
        self.value()["error"]["code"].as_i64()
    }

    pub fn is_http_refusal(&self) -> bool {
        self.status.is_some_and(|status| status >= 400)
    }

    /// A result that is final and reports no failure.
    pub fn is_success(&self) -> bool {
        self.result().is_some_and(|result| result["isError"] != true) && !self.is_pending()
    }

    /// A success that is not a tool's error in disguise.
    pub fn is_accepted(&self) -> bool {
        self.is_success() && self.unmarked_error().is_none()
    }

    /// The text blocks of a tool's result.
    pub fn texts(&self) -> Vec<&str> {
        let blocks = self.result().and_then(|result| result["content"].as_array());
        blocks.into_iter().flatten().filter_map(|block| block["text"].as_str()).collect()
    }

    /// The error that a tool returned as if it were its result.
    pub fn unmarked_error(&self) -> Option<String> {
        let [text] = self.texts()[..] else { return None };
        let mut messages = self.entries.iter().filter_map(|entry| entry.event.frame()?.json.as_ref().ok());
        let call = messages.find(|message| message["method"] == "tools/call")?;
        unmarked_error::error_in(text, &call["params"]["arguments"])
    }

    /// A result that is not the final one.
    pub fn is_pending(&self) -> bool {
        self.is_input_required() || self.new_task().is_some()
    }

    /// The task that it hands out.
    pub fn new_task(&self) -> Option<&Value> {
        let result = self.responses.first().filter(|response| response.creates_task())?.result()?;
        Some(if result.get("taskId").is_some() { result } else { &result["task"] })
    }

    /// The same, with the entries of an `earlier` reply that led to it.
    pub fn after(self, earlier: &Self) -> Self {
        Self { entries: [&earlier.entries[..], &self.entries].concat(), ..self }
    }

    pub fn is_input_required(&self) -> bool {
        self.result().is_some_and(|result| result["resultType"] == "input_required")
    }

    /// What came back, in a few words that complete "got …".
    pub fn summary(&self) -> String {
        let error = &self.value()["error"];
        let body = match self.result() {
            Some(_) if self.is_input_required() => "an input_required result".to_owned(),
            Some(_) if self.new_task().is_some() => "a task".to_owned(),
            Some(_) if self.is_success() => "a successful result".to_owned(),
            Some(_) => "a result with isError".to_owned(),
            None if self.responses.is_empty() => "no response".to_owned(),
            None => format!(
                "error {}",
                error["code"].as_i64().map_or("without a code".into(), |code| code.to_string())
            ),
        };
        match self.status {
            Some(status @ 300..400) if self.responses.is_empty() => {
                format!("status {status}, a redirect that could not be followed")
            }
            Some(status) if self.responses.is_empty() => format!("status {status} with no JSON-RPC response"),
            Some(status) if status != 200 && status != 202 => format!("status {status} with {body}"),
            _ => body,
        }
    }
}
