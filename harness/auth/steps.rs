//! The requests of a sign-in that failed, as `login` shows them.

use serde_json::Value;

use super::leniency;
use crate::{
    redact::{Secrets, text},
    transport::{Fetched, shown},
};

const MAX_BODY: usize = 600;

/// Each request has a line. The last that `failure` names is shown with its body and its reply.
pub fn describe_steps(fetched: &[Fetched], failure: &str, secrets: &Secrets) -> String {
    let failed = fetched.iter().rposition(|step| failure.contains(&shown(&step.url)));
    let mut lines = Vec::new();
    for (index, step) in fetched.iter().enumerate() {
        let outcome =
            step.page.as_ref().map_or("no answer".to_owned(), |page| format!("status {}", page.status));
        let mark = if Some(index) == failed { '✗' } else { ' ' };
        lines.push(format!("{mark} {}. {} {}: {outcome}", index + 1, step.method, shown(&step.url)));
        let reply = step.page.as_ref().map(|page| page.body.as_slice()).unwrap_or_default();
        let secrets = secrets.with_those_in([&step.body[..], reply]);
        for (label, body) in [("request", &step.body[..]), ("reply", reply)] {
            if Some(index) == failed && !body.is_empty() {
                let masked = secrets.mask(&without_tokens(body));
                lines.push(format!("       {label:<8}{}", text::clip(&text::visible(&masked), MAX_BODY)));
            }
        }
    }
    lines.join("\n")
}

/// Any member of a token response that we could not use may hold a token, so only its type is shown.
fn without_tokens(body: &[u8]) -> String {
    let response = leniency::token_response(body).filter(|response| response.get("access_token").is_some());
    let Some(Value::Object(mut members)) = response else {
        return String::from_utf8_lossy(body).into_owned();
    };
    for (name, value) in &mut members {
        if name != "token_type" && !value.is_number() && !value.is_null() {
            *value = if value.is_string() { "<string>" } else { "<other>" }.into();
        }
    }
    Value::Object(members).to_string()
}
