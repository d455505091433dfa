//! What a benchmark is asked to do.

use std::{
    collections::BTreeSet,
    time::{Duration, SystemTime},
};

use serde_json::{Map, Value, json};
use sha2::{Digest, Sha256};

use super::{
    flow::{Flow, OPENING},
    schedule::Share,
};
use crate::{
    peer::client::named_request,
    report::bench::{Load, Stage, Threshold},
};

/// Stands for the request's id until a request is sent. No user's value is likely to hold it.
pub const UNIQUE: u64 = 7_301_946_582_017_777;
pub const MAX_RATE: f64 = 1e7;
pub const MAX_CONCURRENCY: usize = 65_536;
pub const MAX_SESSIONS: usize = 10_000;

#[derive(Clone, Default)]
pub struct Plan {
    /// Empty asks for a harmless one.
    pub requests: Vec<Request>,
    /// In place of `requests`.
    pub flows: Vec<Flow>,
    /// Results for what the server asks of the client, by method.
    pub answers: Map<String, Value>,
    /// Each visit keeps the stream open on which a legacy HTTP server speaks unasked.
    pub listens: bool,
    pub warmup: Duration,
    pub stages: Vec<Stage>,
    /// With flows, only stdio has any: processes that all visits share. `None` suits the transport.
    pub sessions: Option<usize>,
    pub threads: usize,
    pub shard: Shard,
    pub thresholds: Vec<Threshold>,
    /// Look for the highest rate, from that of the only stage.
    pub is_search: bool,
    pub start_at: Option<SystemTime>,
}

/// One kind of request.
#[derive(Clone, Debug, PartialEq)]
pub struct Request {
    pub label: String,
    pub weight: u32,
    pub method: String,
    /// The params, used in turn; null for none. A tool call without `arguments` has them filled in.
    pub variants: Vec<Value>,
    pub asks_for_progress: bool,
}

impl Request {
    pub fn of_tool(name: &str, arguments: Option<Value>) -> Self {
        let mut params = json!({"name": name});
        if let Some(arguments) = arguments {
            params["arguments"] = arguments;
        }
        Self::of_method("tools/call", params)
    }

    pub fn of_method(method: &str, params: Value) -> Self {
        let mut request = Self {
            label: method.to_owned(),
            weight: 1,
            method: method.to_owned(),
            variants: vec![params],
            asks_for_progress: method == "tools/call",
        };
        if let Some(tool) = request.tool() {
            request.label = format!("{method} {tool}");
        }
        request
    }

    pub fn tool(&self) -> Option<&str> {
        named_request::tool(&self.method, self.variants.first()?)
    }

    pub fn check(&self) -> Result<(), String> {
        named_request::check(&self.method, self.variants.first().unwrap_or_default())
    }
}

pub fn rate(text: &str) -> Result<f64, String> {
    let rate =
        text.trim().trim_end_matches("/s").parse().ok().filter(|rate| (1e-3..=MAX_RATE).contains(rate));
    rate.ok_or_else(|| "expected requests per second, above zero: from 0.001 to 10000000".to_owned())
}

/// Which part of the load this process makes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shard {
    /// From 1 to `count`.
    pub number: usize,
    pub count: usize,
}

impl Default for Shard {
    fn default() -> Self {
        Self::WHOLE
    }
}

impl Shard {
    pub const WHOLE: Self = Self { number: 1, count: 1 };

    /// Shard 0 is shard N, so that it does not matter whether a scheduler counts from 0 or from 1.
    pub fn parse(text: &str) -> Result<Self, String> {
        let numbers =
            text.split_once('/').and_then(|(i, n)| i.trim().parse().ok().zip(n.trim().parse().ok()));
        match numbers {
            Some((number, count @ 1..=MAX_SESSIONS)) if number <= count => {
                Ok(Self { number: if number == 0 { count } else { number }, count })
            }
            _ => Err("expected I/N, such as 1/4, with I no greater than N".to_owned()),
        }
    }

    /// The place of this shard's session `session`, when each shard has `sessions`.
    pub fn share(self, session: usize, sessions: usize) -> Share {
        Share { index: (session * self.count + self.number - 1) as u64, of: (sessions * self.count) as u64 }
    }
}

impl Plan {
    /// Those of the mix, or those in the flows.
    pub fn all_requests(&self) -> impl Iterator<Item = &Request> {
        self.requests.iter().chain(self.flows.iter().flat_map(Flow::requests))
    }

    pub fn tools(&self) -> BTreeSet<&str> {
        self.all_requests().filter_map(Request::tool).collect()
    }

    /// The tools that the user has named, which allows them. A recording's are not among them.
    pub fn named_tools(&self) -> impl Iterator<Item = &str> {
        let written = self.flows.iter().filter(|flow| !flow.is_recording).flat_map(Flow::requests);
        self.requests.iter().chain(written).filter_map(Request::tool)
    }

    /// What a report says of it before the server is known.
    pub fn load(&self) -> Load {
        let requests =
            self.requests.iter().map(|it| json!([it.weight, it.method, it.variants, it.asks_for_progress]));
        let all: Value = requests.chain(self.flows.iter().map(Flow::outline)).collect();
        Load {
            requests: self.requests.iter().map(|request| request.label.clone()).collect(),
            flows: self.flows.iter().map(|flow| flow.name.clone()).collect(),
            digest: hex::encode(&Sha256::digest(all.to_string())[..8]),
            stages: self.stages.clone(),
            warmup_s: self.warmup.as_secs_f64(),
            shard_count: self.shard.count,
            shards: vec![self.shard.number],
            ..Load::default()
        }
    }

    /// Refuses a threshold on a tool, step or flow that the load does not have, or has twice.
    pub fn check_scope(&self, threshold: &Threshold) -> Result<(), String> {
        let Some(name) = threshold.scope() else { return Ok(()) };
        let mut steps: BTreeSet<&str> = self.all_requests().map(|request| request.label.as_str()).collect();
        steps.extend(self.tools());
        if !self.flows.is_empty() {
            steps.insert(OPENING);
        }
        let flows: Vec<&str> = self.flows.iter().map(|flow| flow.name.as_str()).collect();
        match (steps.contains(name), flows.contains(&name)) {
            (true, true) => Err(format!(
                "the threshold `{threshold}` may mean the flow or the step `{name}`; rename the flow"
            )),
            (false, false) => {
                let known: Vec<String> =
                    flows.into_iter().chain(steps).map(|name| format!("`{name}`")).collect();
                let known = if known.is_empty() { "none".to_owned() } else { known.join(", ") };
                Err(format!(
                    "the threshold `{threshold}` names no tool, step or flow of the load, which has {known}"
                ))
            }
            _ => Ok(()),
        }
    }

    pub fn duration_s(&self) -> f64 {
        self.stages.iter().map(|stage| stage.duration_s).sum()
    }

    /// How many sessions each shard can keep busy.
    pub fn most_sessions(&self) -> usize {
        self.stages.iter().map(Stage::most_concurrency).min().unwrap_or(0) / self.shard.count
    }
}
