//! What a benchmark is asked to do.

use std::{
    collections::BTreeSet,
    time::{Duration, SystemTime},
};

use serde_json::{Value, json};

use super::schedule::Share;
use crate::{
    peer::client::named_request,
    report::bench::{Stage, Threshold},
};

/// Stands for the request's id until a request is sent. No user's value is likely to hold it.
pub const UNIQUE: u64 = 7_301_946_582_017_777;
pub const MAX_RATE: f64 = 1e7;
pub const MAX_CONCURRENCY: usize = 65_536;
pub const MAX_SESSIONS: usize = 10_000;

#[derive(Clone)]
pub struct Plan {
    /// Empty asks for a harmless one.
    pub requests: Vec<Request>,
    pub warmup: Duration,
    pub stages: Vec<Stage>,
    /// `None` suits the transport.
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
    /// The tools that the requests name.
    pub fn tools(&self) -> BTreeSet<&str> {
        self.requests.iter().filter_map(Request::tool).collect()
    }

    pub fn duration_s(&self) -> f64 {
        self.stages.iter().map(|stage| stage.duration_s).sum()
    }

    /// How many sessions each shard can keep busy.
    pub fn most_sessions(&self) -> usize {
        self.stages.iter().map(|stage| stage.concurrency).min().unwrap_or(0) / self.shard.count
    }
}
