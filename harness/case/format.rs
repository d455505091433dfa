//! A case file as it is written. The published JSON Schema is generated from these types, so their
//! comments are what an editor shows.

use std::{collections::BTreeMap, fmt, marker::PhantomData, ops::Deref, time::Duration};

use schemars::JsonSchema;
use serde::{
    Deserialize, Deserializer,
    de::{Error, IntoDeserializer, SeqAccess, Visitor, value::SeqAccessDeserializer},
};
use serde_json::{Map, Value};
use serde_saphyr::Spanned;

use super::{collections::Source, wire::Wire};
use crate::peer::server::oauth;
use crate::spec::{Era, RequirementId, Revision, Transport};

/// A golden transcript for mcp-conform.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(title = "mcp-conform case")]
pub struct Script {
    /// The version of the case format; 1 if left out.
    pub format_version: Option<u32>,
    /// What the case shows, in one sentence.
    pub title: String,
    /// Anything more that a reader should know.
    #[serde(rename = "description")]
    pub _description: Option<String>,
    /// Preconditions. A case that does not meet them is skipped, never passed.
    #[serde(default)]
    pub when: When,
    /// The one revision that the case is played in, even if the run would not test it otherwise.
    pub revision: Option<Revision>,
    /// A member of a `result` or `error` that the pattern does not name is a mismatch too.
    #[serde(default)]
    pub exact: bool,
    #[serde(default)]
    pub connection: Connection,
    #[serde(default)]
    pub input: Input,
    /// The capabilities that the client declares; all of them if left out.
    pub client_capabilities: Option<Map<String, Value>>,
    /// The name and version that the client gives in each modern request.
    pub client_info: Option<Map<String, Value>>,
    /// Results for the server's own requests, by method, in place of invented ones.
    #[serde(default)]
    pub answers: Map<String, Value>,
    /// Only in a scenario for a client: what its driver gets in `MCP_CONFORMANCE_CONTEXT`.
    pub context: Option<Map<String, Value>>,
    /// Only in a scenario for a client: the server demands a token.
    pub oauth: Option<oauth::Settings>,
    /// Plays the steps once for each item, as `${item}`.
    pub for_each: Option<Source>,
    /// Plays at most this many items.
    pub limit: Option<usize>,
    /// Plays the steps this many times over on one connection, for a fault that shows now and then.
    pub rounds: Option<u32>,
    /// What a finding names as being at fault; the item or the method if left out.
    pub subject: Option<String>,
    /// A built-in procedure that plays the case in place of `steps`.
    pub procedure: Option<String>,
    #[serde(default, rename = "steps")]
    #[schemars(with = "Vec<WrittenStep>")]
    pub written_steps: Vec<Spanned<WrittenStep>>,
}

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct When {
    pub era: Option<Era>,
    /// The first revision in which it is played.
    pub since: Option<Revision>,
    /// The last revision in which it is played.
    pub until: Option<Revision>,
    #[serde(default)]
    pub transport: OneOrMany<Transport>,
    /// Server capabilities that must be declared, such as `tools` or `resources.subscribe`.
    #[serde(default)]
    pub capability: OneOrMany<String>,
    /// Server capabilities that must not be declared.
    #[serde(default)]
    pub without: OneOrMany<String>,
    /// Tools that must be listed.
    #[serde(default)]
    pub tool: OneOrMany<String>,
    /// Whether the server speaks no legacy revision.
    pub modern_only: Option<bool>,
    /// Whether the server issues HTTP session ids.
    pub session: Option<bool>,
}

impl When {
    pub fn admits(&self, revision: Revision, transport: Transport) -> bool {
        self.era.is_none_or(|era| era == revision.era())
            && self.since.is_none_or(|since| since <= revision)
            && self.until.is_none_or(|until| revision <= until)
            && (self.transport.is_empty() || self.transport.contains(&transport))
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Connection {
    /// An open connection that other cases use too.
    #[default]
    Shared,
    /// An open connection of its own.
    Fresh,
    /// A connection of its own, on which nothing has been sent.
    Bare,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Input {
    #[default]
    Valid,
    /// The client breaks the protocol first, so a server that dies breaks no MUST.
    Invalid,
    /// Lawful, but so large that the server may refuse it, even by closing the connection.
    Large,
}

/// One action or one expectation.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Step")]
pub struct WrittenStep {
    /// Skips the step unless these hold.
    pub when: Option<When>,

    /// Sends a request with a fresh id: `method`, and `params` if any.
    pub request: Option<Value>,
    /// Sends a message as written, or a list of them as a batch. Without `id` it is a notification.
    pub send: Option<Value>,
    /// Sends text or bytes with no envelope. A list is sent chunk by chunk.
    pub raw: Option<Value>,
    /// Changes the HTTP request of `request`, `send` or `raw`; alone, sends one without a body.
    pub http: Option<Http>,
    pub wire: Option<Wire>,
    /// Sends it this many times without waiting.
    pub times: Option<u16>,
    /// Sends `request` again and again, until the response matches this pattern.
    pub until: Option<Value>,
    /// The pause between two tries of `until`; 200ms if left out.
    pub every: Option<Span>,
    /// How long `until` may take; six times `--timeout` if left out.
    pub within: Option<Span>,
    /// The wait between the chunks of `raw`, or the cuts of `wire`.
    pub pause: Option<Span>,
    /// On stdio, adds no line break after `raw`.
    #[serde(default)]
    pub unterminated: bool,
    /// Names what is sent, for `to`, `cancel` and `${NAME.id}`.
    #[serde(rename = "as")]
    pub name: Option<String>,

    /// A pattern for the response or, if it has a `method`, for a message of the server's own.
    pub expect: Option<Value>,
    /// A pattern for the HTTP status. Other transports have none, and skip it.
    pub status: Option<Value>,
    /// Patterns for HTTP response headers.
    #[serde(default)]
    pub headers: BTreeMap<String, Value>,
    /// Expects no JSON-RPC response.
    #[serde(default)]
    pub silence: bool,
    /// Which named message the expectation is about; by default the one with the pattern's id, or the last.
    pub to: Option<String>,
    /// Variables to set from the matched message, as `name: result.nextCursor`.
    #[serde(default)]
    pub capture: BTreeMap<String, String>,
    /// Other outcomes, each with its grade, tried in order when the expectation is not met.
    #[serde(default)]
    pub otherwise: Vec<WrittenAlternative>,
    /// The requirements that the step is evidence for or against.
    #[serde(default)]
    #[schemars(with = "OneOrMany<String>")]
    pub proves: OneOrMany<RequirementId>,

    /// Expects the last message to fare as the named one did: a result or the same error code, and
    /// the same arguments quoted.
    pub like: Option<String>,
    /// Expects a response to every request so far that was not cancelled.
    #[serde(default)]
    pub answered: bool,
    /// The client's response to the server's next request of a `method`: a `result` or an `error`.
    pub answer: Option<Value>,
    /// Expects the server to still answer.
    #[serde(default)]
    pub alive: bool,
    /// Cancels the named request, as its era and transport prescribe.
    pub cancel: Option<String>,
    pub close: Option<Close>,
    /// Takes in what the server sends for this long.
    pub wait: Option<Span>,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Http {
    /// POST if left out.
    pub method: Option<String>,
    /// Headers to set; `<absent>` removes one.
    #[serde(default)]
    pub headers: BTreeMap<String, Value>,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Alternative")]
pub struct WrittenAlternative {
    pub expect: Option<Value>,
    /// A pattern for the HTTP status. On other transports the alternative does not match.
    pub status: Option<Value>,
    #[serde(default)]
    pub silence: bool,
    pub grade: Grade,
    /// The requirements that this outcome is about, in place of the step's.
    #[serde(default)]
    #[schemars(with = "OneOrMany<String>")]
    pub proves: OneOrMany<RequirementId>,
    /// Why the outcome gets this grade; shown in the report.
    pub because: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Grade {
    Pass,
    /// Lawful, and no evidence either way. The case ends.
    Untested,
    Advice,
    Should,
    /// A finding at the requirement's own level.
    Fail,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Close {
    /// Ends a stdio server's input, and expects it to exit.
    Input,
    /// Hangs up on the HTTP exchange of the last message.
    Stream,
    /// Sends DELETE for the HTTP session. Later requests still carry its id.
    Session,
}

/// A length of time, such as `50ms` or `2s`.
#[derive(Clone, Copy, Debug, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(with = "String")]
pub struct Span(pub Duration);

impl TryFrom<String> for Span {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        match humantime::parse_duration(&text) {
            Ok(duration) if duration <= Duration::from_secs(600) => Ok(Self(duration)),
            Ok(_) => Err(format!("`{text}` is longer than the limit of 10 minutes")),
            Err(_) => Err(format!("`{text}` is not a length of time such as 50ms or 2s")),
        }
    }
}

/// A list, which may be written as its only item.
#[derive(Debug)]
pub struct OneOrMany<T>(Vec<T>);

impl<T> Default for OneOrMany<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<T> Deref for OneOrMany<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        &self.0
    }
}

// Written out because `untagged` would lose the line and the cause of a mistake.
impl<'de, T: Deserialize<'de>> Deserialize<'de> for OneOrMany<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Items<T>(PhantomData<T>);

        impl<'de, T: Deserialize<'de>> Visitor<'de> for Items<T> {
            type Value = Vec<T>;

            fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
                formatter.write_str("a name or a list of names")
            }

            fn visit_str<E: Error>(self, text: &str) -> Result<Vec<T>, E> {
                T::deserialize(text.into_deserializer()).map(|item| vec![item])
            }

            fn visit_seq<A: SeqAccess<'de>>(self, items: A) -> Result<Vec<T>, A::Error> {
                Vec::deserialize(SeqAccessDeserializer::new(items))
            }
        }

        deserializer.deserialize_any(Items(PhantomData)).map(Self)
    }
}

impl<T: JsonSchema> JsonSchema for OneOrMany<T> {
    fn schema_name() -> std::borrow::Cow<'static, str> {
        format!("OneOrMany_{}", T::schema_name()).into()
    }

    fn json_schema(generator: &mut schemars::SchemaGenerator) -> schemars::Schema {
        let item = generator.subschema_for::<T>();
        schemars::json_schema!({"anyOf": [item, {"type": "array", "items": item}]})
    }
}
