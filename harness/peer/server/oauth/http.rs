//! A request to one of the scripted OAuth endpoints, and its answer.

use serde_json::{Map, Value, json};
use url::form_urlencoded;

use crate::{
    peer::server::input::{Body, Request, Response},
    redact::text::clip,
    spec::{json, wire::Headers},
};

const MAX_SHOWN: usize = 600;

pub struct Asked {
    pub site: usize,
    pub verb: String,
    pub path: String,
    pub query: String,
    pub headers: Headers,
    /// Those of the query, and of a form or a JSON object in the body.
    pub params: Map<String, Value>,
}

pub struct Answer {
    pub status: u16,
    pub headers: Headers,
    pub body: Value,
    /// What a scenario sees of the exchange, beside the request's own members.
    pub event: Value,
}

impl Asked {
    pub fn of(request: &Request) -> Self {
        let (path, query) = request.target.split_once('?').unwrap_or((&request.target, ""));
        let pairs = |text: &[u8]| {
            Vec::from_iter(
                form_urlencoded::parse(text).map(|(name, value)| (name.into_owned(), value.into())),
            )
        };
        let body = request.body.as_deref().unwrap_or_default();
        let mut params = Map::from_iter(pairs(query.as_bytes()));
        match json::parse(&String::from_utf8_lossy(body)) {
            Ok(Value::Object(members)) => params.extend(members),
            Ok(_) => {}
            Err(_) => params.extend(pairs(body)),
        }
        let (path, query) = (path.to_owned(), query.to_owned());
        Self {
            site: request.site,
            verb: request.verb.clone(),
            path,
            query,
            headers: request.headers.clone(),
            params,
        }
    }

    pub fn param(&self, name: &str) -> Option<&str> {
        self.params.get(name)?.as_str().filter(|value| !value.is_empty())
    }

    /// The scheme in lower case, and what follows it.
    pub fn credentials(&self) -> Option<(String, &str)> {
        let value = self.headers.get("authorization")?.trim();
        let (scheme, rest) = value.split_once(' ').unwrap_or(("", value));
        Some((scheme.to_ascii_lowercase(), rest.trim()))
    }

    pub fn scopes(&self) -> Vec<String> {
        self.param("scope").unwrap_or_default().split_whitespace().map(str::to_owned).collect()
    }

    /// The exchange, as a finding shows it. `origin` is that of the request.
    pub fn describe(&self, origin: &str, answer: &Answer) -> String {
        let mut text = format!("the client sent {} {origin}{}", self.verb, self.path);
        match self.param("method") {
            Some(method) => text += &format!(" with {method}"),
            None if !self.params.is_empty() => text += &format!(" with {}", Value::from(self.params.clone())),
            None => {}
        }
        if let Some((scheme, _)) = self.credentials() {
            text += &format!(" and {} credentials", if scheme.is_empty() { "bare" } else { &scheme });
        }
        let said =
            answer.headers.get("location").or(answer.headers.get("www-authenticate")).map(str::to_owned);
        let said = said.or((!answer.body.is_null()).then(|| answer.body.to_string())).unwrap_or_default();
        format!("{}; it got {} {}", clip(&text, MAX_SHOWN), answer.status, clip(&said, MAX_SHOWN))
            .trim_end()
            .to_owned()
    }
}

impl Answer {
    pub fn new(status: u16, body: Value, event: Value) -> Self {
        Self { status, headers: Headers::default(), body, event }
    }

    pub fn refusal(error: &str, event: Value) -> Self {
        Self::new(400, json!({"error": error}), event)
    }

    pub fn with_header(mut self, name: &str, value: impl Into<String>) -> Self {
        self.headers.set(name, value);
        self
    }

    pub fn response(&self) -> Response {
        let mut headers = self.headers.clone();
        headers.set("cache-control", "no-store");
        if self.body.is_null() {
            return Response { status: self.status, headers, body: Body::Whole(Default::default()) };
        }
        headers.set("content-type", "application/json");
        Response { status: self.status, headers, body: Body::Whole(self.body.to_string().into()) }
    }
}
