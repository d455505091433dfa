//! A flow that is ready for one server: what each step sends, and what it makes of the reply.

use serde_json::{Map, Value, json};

use super::{Flow, OPENING, RequestStep, Step, reply::Fault};
use crate::{
    case::{
        ids,
        pattern::Pattern,
        template::{self, Rendered, Variables},
    },
    modes::bench::{
        answers::{parse, set_id},
        call::Outgoing,
        prepare::Prepared,
        scan::Outcome,
        workload::{self, RequestKind, Workload},
    },
    peer::client::{Peer, follower::Poll},
    redact::hide_values,
    report::bench::ErrorKind,
    spec::{
        Transport, json, keys,
        param_headers::{self, Mirrored},
    },
    transport::ConnectError,
};

pub struct Script {
    pub flow: Flow,
    /// One for each of its requests.
    pub lines: Vec<Line>,
    /// Its weight, and those of the flows before it.
    pub weight_so_far: u64,
}

/// What one step sends.
pub struct Line {
    /// Its row of the figures. Steps with one label share it.
    pub kind: u16,
    /// In the era's envelope.
    message: Value,
    /// The arguments that headers repeat; `None` where no header repeats anything.
    mirrored: Option<Vec<Mirrored>>,
}

impl Script {
    /// The opening is the first kind of request. Visits that share a process have none, nor has the modern era on HTTP.
    pub fn of_all(
        flows: Vec<Flow>,
        peer: &Peer,
        is_shared: bool,
    ) -> Result<(Workload, Vec<Self>), ConnectError> {
        let is_stateless = peer.revision().is_modern() && peer.transport() == Transport::Http;
        let mut kinds =
            if is_stateless || is_shared { Vec::new() } else { vec![RequestKind::new(OPENING, None, peer)] };
        let (mut scripts, mut weight_so_far) = (Vec::new(), 0);
        for flow in flows {
            let mut lines = Vec::new();
            for request in flow.requests() {
                let message = workload::message(request, &request.variants[0], peer);
                workload::screen(&message, peer)?;
                let own = RequestKind::new(&request.label, request.tool(), peer);
                let arguments = own.tool.as_ref().map(|tool| param_headers::mirrored(&tool["inputSchema"]));
                let kind = kinds.iter().position(|kind| kind.label == own.label).unwrap_or(kinds.len());
                if kind == kinds.len() {
                    kinds.push(own);
                }
                lines.push(Line {
                    kind: kind as u16,
                    message,
                    mirrored: is_stateless.then(|| arguments.unwrap_or_default()),
                });
            }
            weight_so_far += u64::from(flow.weight);
            scripts.push(Self { flow, lines, weight_so_far });
        }
        Ok((Workload::new(kinds, peer), scripts))
    }

    /// Each step, with the line of one that is a request.
    pub fn steps(&self) -> impl Iterator<Item = (&Step, Option<&Line>)> {
        let mut lines = self.lines.iter();
        self.flow
            .steps
            .iter()
            .map(move |step| (step, if let Step::Request(_) = step { lines.next() } else { None }))
    }
}

impl Prepared {
    pub(super) fn has_opening(&self) -> bool {
        self.workload.kinds[0].label == OPENING
    }
}

impl Line {
    /// It fails if a path leads to nothing within a captured value.
    pub fn render(&self, id: u64, variables: &Variables) -> Result<(Value, Outgoing), Fault> {
        let rendered = Rendered::new(&self.message, Some(variables));
        let mut message =
            rendered.map_err(|cause| Fault::new(ErrorKind::MissingCapture, cause))?.enveloped(|whole| whole);
        set_id(&mut message, id);
        let request = self.outgoing(&message);
        Ok((message, request))
    }

    /// A request about the task that the step's own has made.
    pub fn about_task(&self, id: u64, poll: Poll) -> Outgoing {
        let mut message = json!({"jsonrpc": "2.0", "id": id, "method": poll.method, "params": poll.params});
        let envelope = self.message["params"]["_meta"].as_object().into_iter().flatten();
        for (key, value) in envelope.filter(|(key, _)| *key != "progressToken") {
            message["params"]["_meta"][key] = value.clone();
        }
        self.outgoing(&message)
    }

    fn outgoing(&self, message: &Value) -> Outgoing {
        let mut fields = String::new();
        if let Some(arguments) = &self.mirrored {
            let method = message["method"].as_str().unwrap_or_default();
            fields.extend([keys::METHOD_HEADER, ": ", method, "\r\n"]);
            for (name, value) in param_headers::of_request(method, &message["params"], arguments) {
                fields.extend([&name, ": ", &value, "\r\n"]);
            }
        }
        Outgoing { body: serde_json::to_vec(message).unwrap_or_default(), fields: fields.into_bytes() }
    }
}

impl RequestStep {
    /// Whether the step wants a result that asks for input, and so gives none.
    pub fn expects_question(&self) -> bool {
        self.expect.as_ref().is_some_and(|pattern| pattern["result"]["resultType"] == "input_required")
    }

    /// Holds the `reply` to `expect`, and sets the step's variables.
    pub fn take_reply(
        &self,
        request: Value,
        outcome: Outcome,
        reply: &[u8],
        variables: &mut Variables,
        shows_values: bool,
    ) -> Result<(), Fault> {
        if let Err(kind) = outcome
            && !self.expects(kind)
        {
            return Err(Fault::new(kind, reply));
        }
        if self.expect.is_none() && self.capture.is_empty() && self.quoted_as.is_none() {
            return Ok(());
        }
        let response = parse(reply).ok_or_else(|| Fault::new(ErrorKind::Malformed, reply))?;
        let fault = |kind, cause: String| Fault::new(kind, format!("{}: {cause}", self.request.label));
        if let Some(name) = &self.quoted_as {
            let mut quoted = request.as_object().cloned().unwrap_or_default();
            quoted.extend(ids::variables_of(&response["result"]));
            variables.insert(name.clone(), quoted.into());
        }
        if let Some(source) = &self.expect {
            let pattern = Pattern::compile(source, Some(variables))
                .map_err(|cause| fault(ErrorKind::MissingCapture, cause))?;
            if let Some(mismatch) = pattern.mismatch(Some(&response)) {
                return Err(fault(ErrorKind::WrongAnswer, mismatch.describe()));
            }
        }
        for (name, path) in &self.capture {
            let missing = || {
                let shown = if shows_values { reply.to_vec() } else { hide_values(reply, None, false).0 };
                fault(
                    ErrorKind::MissingCapture,
                    format!("there is no `{path}` in {}", String::from_utf8_lossy(&shown)),
                )
            };
            variables.insert(name.clone(), captured(&response, path).ok_or_else(missing)?);
        }
        Ok(())
    }

    /// A failure is the right answer only where the pattern spells it out.
    fn expects(&self, failure: ErrorKind) -> bool {
        let Some(pattern) = &self.expect else { return false };
        match failure {
            ErrorKind::JsonrpcError => {
                names(pattern, &|pattern| pattern.get("error").is_some_and(|error| error != template::ABSENT))
            }
            ErrorKind::IsError => names(pattern, &|pattern| pattern["result"]["isError"] == true),
            ErrorKind::InputRequired => self.expects_question(),
            _ => false,
        }
    }
}

/// Whether `pattern`, or one of its choices, `is_wanted`.
fn names(pattern: &Value, is_wanted: &dyn Fn(&Value) -> bool) -> bool {
    let parts =
        ["<one_of>", "<all_of>"].into_iter().filter_map(|operator| pattern[operator].as_array()).flatten();
    is_wanted(pattern) || parts.into_iter().any(|part| names(part, is_wanted))
}

/// A path may go on into text that is JSON. `ids` stands for the ids that a result gives out.
fn captured(response: &Value, path: &str) -> Option<Value> {
    if path.starts_with("ids") {
        let ids = Map::from_iter([("ids".to_owned(), ids::of_result(&response["result"]).into())]);
        return template::lookup(&ids.into(), path).cloned();
    }
    let within_text = || {
        path.match_indices(['.', '[']).find_map(|(at, _)| {
            let data = json::parse(template::lookup(response, &path[..at])?.as_str()?).ok()?;
            template::lookup(&data, &path[at..]).cloned()
        })
    };
    template::lookup(response, path).cloned().or_else(within_text).filter(|value| !value.is_null())
}
