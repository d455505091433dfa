//! The valid messages that inputs start from, made from what the server offers.

use std::sync::Arc;

use serde_json::{Value, json};

use crate::{
    arguments::Operation,
    case::{Collection, template},
    inventory::Inventory,
    peer::client::may_write,
    spec::keys,
};

/// A fresh id, in the case language.
pub const FRESH: &str = "${fresh}";
const MAX_PROMPTS: usize = 5;
const MAX_PROPERTIES: usize = 20;
const MAX_PATH: usize = 6;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CallKind {
    Quick,
    /// A request that is never awaited.
    Slow,
    Notification,
    /// A response to nothing.
    Stray,
    Handshake,
}

#[derive(Clone, Debug)]
pub struct Call {
    pub label: String,
    /// A template of the case language.
    pub message: Value,
    pub kind: CallKind,
    pub is_probe: bool,
    /// It calls a tool that does not declare itself read-only.
    pub may_write: bool,
    /// An argument that takes any text.
    pub text_argument: Option<String>,
    /// A tool's `inputSchema`.
    pub schema: Option<Arc<Value>>,
    /// A valid value for each of a tool's properties.
    pub usual_values: Arc<Value>,
}

/// One member of a message.
#[derive(Debug)]
pub struct Member {
    pub label: String,
    pub call: Arc<Call>,
    pub path: Vec<String>,
    pub usual: Value,
    /// Null unless it is a tool's argument.
    pub schema: Value,
}

pub struct Surface {
    pub probe: Arc<Call>,
    pub calls: Vec<Arc<Call>>,
    /// Those of the protocol.
    pub members: Vec<Arc<Member>>,
    /// Those that a tool's schema describes.
    pub arguments: Vec<Arc<Member>>,
}

impl Member {
    /// Whether a wrong value there makes the message as a whole unreadable.
    pub fn is_envelope(&self) -> bool {
        self.path.len() < 2
            || self.path[1] == "_meta"
            || !matches!(self.call.kind, CallKind::Quick | CallKind::Slow)
    }

    pub fn is_argument(&self) -> bool {
        self.call.schema.is_some() && self.path.len() > 2 && self.path[1] == "arguments"
    }
}

impl Call {
    fn new(kind: CallKind, method: &str, params: Value) -> Self {
        let mut message = json!({"method": method});
        if kind != CallKind::Notification {
            message = json!({"id": FRESH, "method": method});
        }
        if !params.is_null() {
            message["params"] = template::quoted(&params);
        }
        Self {
            label: method.to_owned(),
            message,
            kind,
            is_probe: false,
            may_write: false,
            text_argument: None,
            schema: None,
            usual_values: Arc::default(),
        }
    }

    fn stray(message: Value) -> Self {
        Self { message, ..Self::new(CallKind::Stray, "a stray response", Value::Null) }
    }

    pub fn probe(inventory: &Inventory) -> Self {
        Self { is_probe: true, ..Self::new(CallKind::Quick, inventory.profile.probe, Value::Null) }
    }

    /// The same call with a progress token, by which a slow tool can show that it is at work.
    pub fn asking_for_progress(&self) -> Arc<Self> {
        with(self, &["params", "_meta", "progressToken"], FRESH.into())
    }

    pub fn of_tool(tool: &Value, inventory: &Inventory) -> Self {
        let schema = &tool["definition"]["inputSchema"];
        let properties = schema["properties"].as_object().into_iter().flatten().take(MAX_PROPERTIES);
        let usual_values = inventory.generate(&Operation::tool(&tool["definition"]), |generator| {
            properties.map(|(name, field)| (name.clone(), generator.sample(field, name))).collect()
        });
        let is_free_text = |field: &Value| {
            field["type"] == "string"
                && ["enum", "const", "pattern", "format"].iter().all(|it| field.get(it).is_none())
        };
        let mut fields = schema["properties"].as_object().into_iter().flatten();
        Self {
            label: format!("tool {}", template::as_text(&tool["name"])),
            text_argument: fields.find(|(_, field)| is_free_text(field)).map(|(name, _)| name.clone()),
            schema: Some(Arc::new(schema.clone())),
            usual_values: Arc::new(usual_values),
            may_write: may_write(&tool["definition"]),
            ..Self::new(CallKind::Quick, "tools/call", tool_params(tool))
        }
    }
}

impl Surface {
    /// `is_ours` says that we start and stop the server, so that its settings may be changed.
    pub fn new(inventory: &Inventory, tools: Vec<Call>, handshake: Value, is_ours: bool) -> Self {
        let probe = Arc::new(Call::probe(inventory));
        let mut calls = protocol_calls(inventory, handshake, is_ours);

        let mut meta = json!({"progressToken": "token"});
        if inventory.revision.is_modern() {
            meta[keys::PROTOCOL_VERSION] = inventory.revision.as_str().into();
            meta[keys::CLIENT_INFO] = json!({"name": "client", "version": "1"});
            meta[keys::CLIENT_CAPABILITIES] = json!({"roots": {}});
            meta[keys::LOG_LEVEL] = "error".into();
        }
        let mut members = Vec::new();
        let envelope = json!({"jsonrpc": "2.0", "id": 0, "method": "", "params": {"_meta": meta}});
        let full_probe = with(&probe, &["params", "_meta"], meta);
        collect(&full_probe, &envelope, &Value::Null, Vec::new(), &mut members);
        let first_tool =
            tools.iter().filter(|tool| tool.kind == CallKind::Quick).min_by_key(|tool| tool.may_write);
        let first_tool = first_tool.map(|tool| Call { label: "tools/call".to_owned(), ..tool.clone() });
        // Calls of one method share a parser, so the one with the most members stands for all.
        let mut samples = Vec::from_iter(calls.iter().chain(&first_tool));
        samples.sort_by_key(|call| (&call.label, call.text_argument.is_none()));
        samples.dedup_by_key(|call| (&call.label, call.message.get("error").is_some()));
        for call in samples {
            // A list takes a cursor, which its plain call lacks.
            let mut shape = call.message.clone();
            if call.label.ends_with("/list") {
                shape["params"] = json!({"cursor": ""});
            } else if call.schema.is_some() {
                shape["params"] = json!({"name": "", "arguments": {}, "_meta": {"progressToken": ""}});
            }
            if call.kind != CallKind::Stray {
                shape = json!({"params": shape["params"]});
            }
            collect(&Arc::new(call.clone()), &shape, &Value::Null, Vec::new(), &mut members);
        }
        let arguments = tools.iter().flat_map(arguments_of).collect();
        calls.extend(tools);
        Self { probe, calls: calls.into_iter().map(Arc::new).collect(), members, arguments }
    }

    pub fn calls_of(&self, kind: CallKind) -> Vec<Arc<Call>> {
        self.calls.iter().filter(|call| call.kind == kind).cloned().collect()
    }
}

pub fn tool_params(tool: &Value) -> Value {
    json!({"name": tool["name"], "arguments": tool["arguments"]})
}

fn protocol_calls(inventory: &Inventory, handshake: Value, is_ours: bool) -> Vec<Call> {
    use CallKind::{Handshake, Notification, Quick, Slow};
    let items = |collection: Collection| collection.items(inventory).unwrap_or_default();
    let mut calls = vec![
        Call::new(Quick, "mcp-conform/no-such-method", Value::Null),
        Call::new(
            Notification,
            "notifications/cancelled",
            json!({"requestId": "never-sent", "reason": "none"}),
        ),
        Call::new(
            Notification,
            "notifications/progress",
            json!({"progressToken": "never-given", "progress": 1}),
        ),
        Call::new(Notification, "notifications/mcp-conform/unknown", Value::Null),
        Call::stray(json!({"id": "never-asked", "result": {}})),
        Call::stray(json!({"id": 987_654_321, "error": {"code": -32603, "message": "Internal error"}})),
    ];
    calls.extend(inventory.listings.keys().map(|method| Call::new(Quick, method, Value::Null)));
    for prompt in items(Collection::Prompts).iter().take(MAX_PROMPTS) {
        let arguments = inventory.generate(&Operation::prompt(&prompt["definition"]), |it| it.plain().value);
        let params = json!({"name": prompt["name"], "arguments": arguments});
        let text_argument = prompt["argument"].as_str().map(str::to_owned);
        calls.push(Call { text_argument, ..Call::new(Quick, "prompts/get", params) });
    }
    let resource = items(Collection::Resources).first().map(|resource| json!({"uri": resource["uri"]}));
    calls.extend(resource.clone().map(|params| Call::new(Quick, "resources/read", params)));
    if inventory.declares("completions")
        && let Some(prompt) = items(Collection::PromptsWithArguments).first()
    {
        let reference = json!({"type": "ref/prompt", "name": prompt["name"]});
        let params = json!({"ref": reference, "argument": {"name": prompt["argument"], "value": ""}});
        calls.push(Call::new(Quick, "completion/complete", params));
    }
    if inventory.revision.is_modern() {
        calls.push(Call::new(
            Slow,
            "subscriptions/listen",
            json!({"notifications": {"toolsListChanged": true}}),
        ));
        return calls;
    }
    calls.push(Call {
        label: "a second handshake".to_owned(),
        ..Call::new(Handshake, "initialize", handshake)
    });
    calls.push(Call::new(Notification, "notifications/initialized", Value::Null));
    calls.push(Call::new(Notification, "notifications/roots/list_changed", Value::Null));
    // Many servers keep one log level, and one set of subscriptions, for all their clients.
    if !is_ours {
        return calls;
    }
    if inventory.declares("logging") {
        calls.push(Call::new(Quick, "logging/setLevel", json!({"level": "error"})));
    }
    if inventory.declares("resources.subscribe")
        && let Some(params) = resource
    {
        calls.push(Call::new(Quick, "resources/unsubscribe", params));
    }
    calls
}

/// Each property of a tool, optional ones too, and what lies within it.
fn arguments_of(tool: &Call) -> Vec<Arc<Member>> {
    let root = tool.schema.as_deref().unwrap_or(&Value::Null);
    let mut members = Vec::new();
    for (name, field) in root["properties"].as_object().into_iter().flatten().take(MAX_PROPERTIES) {
        let given = tool.message["params"]["arguments"].get(name).cloned();
        let usual = given.unwrap_or_else(|| template::quoted(&tool.usual_values[name]));
        let path = ["params", "arguments", name];
        collect(
            &with(tool, &path, usual.clone()),
            &usual,
            field,
            path.map(str::to_owned).into(),
            &mut members,
        );
    }
    members
}

fn with(call: &Call, path: &[&str], value: Value) -> Arc<Call> {
    let mut call = call.clone();
    set(&mut call.message, path, value);
    Arc::new(call)
}

/// Puts `value` at `path`, making objects on the way where there are none.
pub fn set(holder: &mut Value, path: &[impl AsRef<str>], value: Value) {
    let Some((step, rest)) = path.split_first() else { return *holder = value };
    let index = step.as_ref().parse::<usize>().ok().filter(|index| holder.get(index).is_some());
    if index.is_none() && !holder.is_object() {
        *holder = json!({});
    }
    set(if let Some(index) = index { &mut holder[index] } else { &mut holder[step.as_ref()] }, rest, value);
}

/// Adds the member at `path`, whose value is `usual`, and those within it.
fn collect(
    call: &Arc<Call>,
    usual: &Value,
    schema: &Value,
    path: Vec<String>,
    members: &mut Vec<Arc<Member>>,
) {
    let inner: Vec<(String, &Value, &Value)> = match usual {
        _ if path.len() >= MAX_PATH || !matches!(template::operation(usual), Ok(None)) => Vec::new(),
        Value::Object(held) => {
            held.iter().map(|(name, value)| (name.clone(), value, &schema["properties"][name])).collect()
        }
        Value::Array(items) => {
            items.iter().take(1).map(|item| ("0".to_owned(), item, &schema["items"])).collect()
        }
        _ => Vec::new(),
    };
    for (step, value, schema) in inner.into_iter().take(MAX_PROPERTIES) {
        collect(call, value, schema, [path.clone(), vec![step]].concat(), members);
    }
    if !path.is_empty() {
        let place = format!("an odd `{}`", path.join("."));
        let label = if call.is_probe { place } else { format!("{place} in {}", call.label) };
        members.push(Arc::new(Member {
            label,
            call: call.clone(),
            path,
            usual: usual.clone(),
            schema: schema.clone(),
        }));
    }
}
