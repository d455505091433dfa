//! The requests of a sign-in that failed, as `login` shows them.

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
                let masked = secrets.mask(&String::from_utf8_lossy(body));
                lines.push(format!("       {label:<8}{}", text::clip(&text::visible(&masked), MAX_BODY)));
            }
        }
    }
    lines.join("\n")
}
