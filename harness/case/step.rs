//! A step as it is played: one action, which means the same whichever side the case is for.

use std::{collections::BTreeMap, time::Duration};

use serde_json::Value;

use super::{
    format::{Close, Grade, Http, When, WrittenStep},
    template::ABSENT,
    wire::Wire,
};
use crate::spec::RequirementId;

#[derive(Debug)]
pub struct Step {
    pub line: u64,
    pub when: Option<When>,
    /// The name of what it sends or, in a scenario, of what it expects.
    pub name: Option<String>,
    pub proves: Vec<RequirementId>,
    pub action: Action,
}

#[derive(Debug)]
pub enum Action {
    Send(Sending),
    Expect(Expectation),
    Alive,
    Close(Close),
    Wait(Duration),
    /// What only a case for a server does.
    Server(ServerAction),
}

#[derive(Debug)]
pub enum ServerAction {
    /// The last message fares as the named one did.
    Like(String),
    /// Every request so far is answered.
    Answered,
    /// Our response to a request of the server's.
    Answer(Value),
    Cancel(String),
}

#[derive(Debug)]
pub struct Sending {
    /// `None` is an HTTP request without one.
    pub body: Option<Body>,
    pub http: Option<Http>,
    pub wire: Option<Wire>,
    pub times: u16,
    pub pause: Duration,
    pub is_unterminated: bool,
    /// The HTTP status of a scenario's response.
    pub status: Option<u16>,
    pub until: Option<Box<Until>>,
}

/// The response that a request is repeated for.
#[derive(Debug)]
pub struct Until {
    pub pattern: Value,
    pub every: Option<Duration>,
    pub within: Option<Duration>,
}

#[derive(Debug)]
pub enum Body {
    /// It gets a fresh id.
    Request(Value),
    Message(Value),
    Raw(Value),
}

#[derive(Debug)]
pub struct Expectation {
    pub wanted: Wanted,
    pub to: Option<String>,
    pub capture: BTreeMap<String, String>,
    pub otherwise: Vec<Alternative>,
}

/// Patterns for one outcome.
#[derive(Debug)]
pub struct Wanted {
    pub body: Option<Value>,
    pub status: Option<Value>,
    pub headers: BTreeMap<String, Value>,
    pub silence: bool,
}

#[derive(Debug)]
pub struct Alternative {
    pub wanted: Wanted,
    pub grade: Grade,
    /// Empty for the step's own.
    pub proves: Vec<RequirementId>,
    pub because: Option<String>,
}

impl Step {
    /// `written` has been seen to hold exactly one action.
    pub(super) fn new(written: WrittenStep, line: u64) -> Self {
        let body = (written.request.map(Body::Request))
            .or(written.send.map(Body::Message))
            .or(written.raw.map(Body::Raw));
        let action = if body.is_some() || written.http.is_some() {
            Action::Send(Sending {
                body,
                http: written.http,
                wire: written.wire,
                times: written.times.unwrap_or(1),
                pause: written.pause.map(|span| span.0).unwrap_or_default(),
                is_unterminated: written.unterminated,
                status: written.status.and_then(|status| status.as_u64()?.try_into().ok()),
                until: written.until.map(|pattern| {
                    Box::new(Until {
                        pattern,
                        every: written.every.map(|span| span.0),
                        within: written.within.map(|span| span.0),
                    })
                }),
            })
        } else if written.alive {
            Action::Alive
        } else if let Some(close) = written.close {
            Action::Close(close)
        } else if let Some(span) = written.wait {
            Action::Wait(span.0)
        } else if let Some(name) = written.like {
            Action::Server(ServerAction::Like(name))
        } else if written.answered {
            Action::Server(ServerAction::Answered)
        } else if let Some(answer) = written.answer {
            Action::Server(ServerAction::Answer(answer))
        } else if let Some(name) = written.cancel {
            Action::Server(ServerAction::Cancel(name))
        } else {
            let otherwise = written.otherwise.into_iter().map(|other| Alternative {
                wanted: Wanted {
                    body: other.expect,
                    status: other.status,
                    headers: BTreeMap::new(),
                    silence: other.silence,
                },
                grade: other.grade,
                proves: other.proves.to_vec(),
                because: other.because,
            });
            Action::Expect(Expectation {
                wanted: Wanted {
                    body: written.expect,
                    status: written.status,
                    headers: written.headers,
                    silence: written.silence,
                },
                to: written.to,
                capture: written.capture,
                otherwise: otherwise.collect(),
            })
        };
        Self { line, when: written.when, name: written.name, proves: written.proves.to_vec(), action }
    }

    pub fn body(&self) -> Option<&Body> {
        match &self.action {
            Action::Send(sending) => sending.body.as_ref(),
            _ => None,
        }
    }

    /// The JSON that the step sends, as it is written.
    pub fn message(&self) -> Option<&Value> {
        match self.body()? {
            Body::Request(message) | Body::Message(message) => Some(message),
            Body::Raw(_) => None,
        }
    }

    pub fn expectation(&self) -> Option<&Expectation> {
        match &self.action {
            Action::Expect(expectation) => Some(expectation),
            _ => None,
        }
    }

    /// Its pattern for a message.
    pub fn pattern(&self) -> Option<&Value> {
        self.expectation()?.wanted.body.as_ref()
    }

    /// Whether the step can fail by itself.
    pub fn asserts(&self) -> bool {
        matches!(
            self.action,
            Action::Expect(_)
                | Action::Send(Sending { until: Some(_), .. })
                | Action::Alive
                | Action::Close(Close::Input)
                | Action::Server(ServerAction::Like(_) | ServerAction::Answered)
        )
    }

    /// The requirements that it or one of its alternatives is evidence on.
    pub fn all_proven(&self) -> impl Iterator<Item = RequirementId> {
        let alternatives = self.expectation().into_iter().flat_map(|expectation| &expectation.otherwise);
        self.proves.iter().chain(alternatives.flat_map(|other| &other.proves)).copied()
    }

    /// Every pattern in the step.
    pub fn patterns(&self) -> Vec<&Value> {
        if let Action::Send(Sending { until: Some(until), .. }) = &self.action {
            return vec![&until.pattern];
        }
        let Some(expectation) = self.expectation() else { return Vec::new() };
        let outcomes =
            [&expectation.wanted].into_iter().chain(expectation.otherwise.iter().map(|other| &other.wanted));
        outcomes
            .flat_map(|wanted| wanted.body.iter().chain(&wanted.status).chain(wanted.headers.values()))
            .collect()
    }

    /// Every value in which a variable may stand.
    pub fn templates(&self) -> Vec<&Value> {
        match &self.action {
            Action::Send(Sending { body, http, .. }) => {
                let body =
                    body.iter().map(|(Body::Request(value) | Body::Message(value) | Body::Raw(value))| value);
                body.chain(http.iter().flat_map(|http| http.headers.values()))
                    .chain(self.patterns())
                    .collect()
            }
            Action::Server(ServerAction::Answer(answer)) => vec![answer],
            _ => self.patterns(),
        }
    }
}

impl Expectation {
    /// Whether it is about a request or notification of the other side's own.
    pub fn names_method(&self) -> bool {
        self.wanted
            .body
            .as_ref()
            .and_then(|pattern| pattern.get("method"))
            .is_some_and(|method| method != ABSENT)
    }

    /// Whether it is about a response. An event may have an `error` too.
    pub fn names_outcome(&self) -> bool {
        let pattern = self.wanted.body.as_ref().filter(|pattern| pattern.get("event").is_none());
        pattern.is_some_and(|pattern| pattern.get("result").or(pattern.get("error")).is_some())
    }

    /// The alternative that grades the lack of a message.
    pub fn silence(&self) -> Option<&Alternative> {
        self.otherwise.iter().find(|other| other.wanted.silence)
    }
}
