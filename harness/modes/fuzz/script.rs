//! Writes inputs as a case file. The same text is played by the fuzzer and saved for `run --cases`.

use serde_json::{Map, Value, json};

use super::{
    input::{Delivery, Input, Move, Odd, Place, Text},
    material::{Damage, Site},
    surface::{self, Call, CallKind, FRESH, Member},
};
use crate::{
    case::{
        template::{ABSENT, Rendered},
        wire::Wire,
    },
    golden::yaml,
    inventory::Inventory,
    judge::unanswered::REQUEST_ANSWERED,
    results::coverage::SAME_ANSWER,
    spec::json_schema::{self, Validation},
};

/// How often a case is played over for a fault that shows only now and then.
pub const ROUNDS: u32 = 30;
/// A key of `_meta` that means nothing to any server.
const NOTE: [&str; 3] = ["params", "_meta", "mcp-conform/note"];
/// Stands where damaged bytes will go.
const MARK: &str = "DAMAGE";

/// The pause between writes that are meant to arrive apart.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Pace {
    Brisk,
    /// Long enough for a busy machine, so that a saved case fails every time.
    Careful,
}

/// One or more inputs, as one case.
#[derive(Clone, Debug)]
pub struct Plan {
    pub inputs: Vec<Input>,
    pub rounds: u32,
    /// Waits at the end for harm that takes time.
    pub lingers: bool,
}

impl Plan {
    pub fn of(inputs: impl IntoIterator<Item = Input>) -> Self {
        Self { inputs: inputs.into_iter().collect(), rounds: 1, lingers: false }
    }

    pub fn is_lawful(&self) -> bool {
        self.inputs.iter().all(is_lawful)
    }

    pub fn is_large(&self) -> bool {
        self.inputs.iter().any(Input::is_large)
    }

    pub fn to_yaml(&self, title: &str, inventory: &Inventory, pace: Pace) -> String {
        let mut case = json!({
            "title": title,
            "when": {"era": inventory.revision.era(), "transport": inventory.transport},
            "connection": "fresh",
        });
        // Only a large message may be refused by hanging up, whether it is valid or not.
        if self.is_large() || !self.is_lawful() {
            case["input"] = if self.is_large() { "large" } else { "invalid" }.into();
        }
        if self.rounds > 1 {
            case["rounds"] = self.rounds.into();
        }
        let mut steps = Vec::from_iter(self.inputs.iter().flat_map(|input| steps(input, pace)));
        if self.lingers {
            steps.push(json!({"wait": "300ms"}));
        }
        steps.push(json!({"alive": true}));
        yaml::document(&case, &steps)
    }
}

/// Equal for inputs that send the same.
pub fn identity(input: &Input) -> String {
    Value::from(steps(input, Pace::Brisk)).to_string()
}

fn is_lawful(input: &Input) -> bool {
    match input {
        Input::Delivered(_) => true,
        Input::Damaged { .. } | Input::Header { .. } => false,
        Input::Altered { member, value } => {
            if !member.is_argument() {
                return false;
            }
            let Some(schema) = &member.call.schema else { return false };
            Rendered::new(&altered(member, value)["params"]["arguments"], None)
                .is_ok_and(|it| matches!(json_schema::violation(schema, &it.value), Validation::Valid))
        }
        Input::Sequence { moves, .. } => moves.iter().filter_map(Move::call).all(|call| {
            // Progress that nobody asked for breaks the protocol as well.
            !matches!(call.kind, CallKind::Stray | CallKind::Handshake)
                && call.label != "notifications/progress"
        }),
    }
}

fn steps(input: &Input, pace: Pace) -> Vec<Value> {
    let pause = if pace == Pace::Brisk { "2ms" } else { "40ms" };
    let invalid = || Wire { invalid: true, ..Wire::default() };
    // Apart from the next message, so that a failure is this one's own.
    let aftermath = || vec![json!({"wait": pause}), answered()];
    match input {
        Input::Delivered(delivery) => delivered(delivery, input.is_large(), pause),
        Input::Damaged { call, damage, site, count, is_joined } => {
            let step = damaged(call, damage, *site, *count, Wire { joined: *is_joined, ..invalid() });
            [vec![step], if *is_joined { vec![json!({"alive": true})] } else { aftermath() }].concat()
        }
        Input::Altered { member, value } => {
            let (call, message) = (&member.call, altered(member, value));
            let step = sending(message, &if member.is_envelope() { invalid() } else { Wire::default() });
            match call.kind {
                CallKind::Handshake => [vec![step], aftermath(), handshake(call)].concat(),
                CallKind::Slow => {
                    vec![named(step, "slow"), json!({"alive": true}), json!({"cancel": "slow"})]
                }
                _ if member.is_envelope() => [vec![step], aftermath()].concat(),
                _ => vec![step, answered()],
            }
        }
        Input::Header { call, name, value } => {
            let mut step = sending(call.message.clone(), &invalid());
            step["http"] = json!({"headers": {*name: value}});
            vec![step, answered()]
        }
        Input::Sequence { moves, is_joined } => sequence(moves, *is_joined, pause),
    }
}

fn answered() -> Value {
    json!({"answered": true, "proves": REQUEST_ANSWERED})
}

fn sending(mut message: Value, wire: &Wire) -> Value {
    let is_request = message["id"] == FRESH && message["method"].as_str().is_some_and(|it| it != ABSENT);
    if is_request && let Some(members) = message.as_object_mut() {
        members.shift_remove("id");
    }
    with_wire(json!({if is_request { "request" } else { "send" }: message}), wire)
}

fn with_wire(mut step: Value, wire: &Wire) -> Value {
    let is_set = |(_, value): &(String, Value)| !value.is_null() && *value != false && *value != json!([]);
    let members = json!(wire).as_object().cloned().unwrap_or_default();
    let set: Map<String, Value> = members.into_iter().filter(is_set).collect();
    if !set.is_empty() {
        step["wire"] = set.into();
    }
    step
}

fn named(mut step: Value, name: &str) -> Value {
    step["as"] = name.into();
    step
}

fn template(text: &Text) -> Value {
    if text.times > 1 { json!({"<repeat>": [text.unit(), text.times]}) } else { text.unit().into() }
}

fn placed(call: &Call, place: Place, text: Value) -> Value {
    let mut message = call.message.clone();
    match (place, &call.text_argument) {
        // The number makes the id a new one, in every round.
        (Place::Id, _) if text.is_string() => {
            message["id"] = format!("{FRESH}{}", text.as_str().unwrap_or_default()).into()
        }
        (Place::Id, _) => message["id"] = json!({"<join>": [FRESH, text]}),
        (Place::Argument, Some(name)) => surface::set(&mut message, &["params", "arguments", name], text),
        _ => surface::set(&mut message, &NOTE, text),
    }
    message
}

fn altered(member: &Member, value: &Odd) -> Value {
    let mut message = member.call.message.clone();
    let value = match value {
        Odd::Value(value) => value.clone(),
        Odd::Text(text) => template(text),
    };
    surface::set(&mut message, &member.path, value);
    message
}

fn delivered(Delivery { call, text, place, wire }: &Delivery, is_large: bool, pause: &str) -> Vec<Value> {
    let message =
        if text.atoms.is_empty() { call.message.clone() } else { placed(call, *place, template(text)) };
    let mut step = sending(message.clone(), wire);
    if !wire.cuts.is_empty() || wire.cut_characters {
        step["pause"] = pause.into();
    }
    if is_large || *wire == Wire::default() {
        return vec![step, answered()];
    }
    let plain = named(sending(message, &Wire::default()), "plain");
    vec![plain, answered(), step, json!({"like": "plain", "proves": SAME_ANSWER})]
}

fn damaged(call: &Call, damage: &Damage, site: Site, count: usize, wire: Wire) -> Value {
    let repeated = |unit: &str| (!unit.is_empty()).then(|| json!({"<repeat>": [unit, count]}));
    let middle = match str::from_utf8(damage.middle) {
        Ok(text) if text.is_ascii() => json!(text),
        _ => {
            json!({"<hex>": Vec::from_iter(damage.middle.iter().map(|byte| format!("{byte:02x}"))).join(" ")})
        }
    };
    let raw = |before: &str, after: &str| {
        let parts =
            [Some(before.into()), repeated(damage.open), Some(middle.clone()), repeated(damage.close)];
        let mut parts =
            Vec::from_iter(parts.into_iter().flatten().chain([after.into()]).filter(|part| part != ""));
        if parts.len() > 1 { json!({"<join>": parts}) } else { parts.pop().unwrap_or(json!("")) }
    };
    let (plain, marked) = (call.message.clone(), |place| placed(call, place, MARK.into()));
    let replacing = |text: &str, raw| Wire { replace: Some((text.to_owned(), raw)), ..wire.clone() };
    match site {
        Site::Alone => with_wire(json!({"raw": raw("", "")}), &wire),
        Site::Before => sending(plain, &replacing("{", raw("", "{"))),
        Site::Member => sending(plain, &replacing("{", raw("{", ""))),
        Site::After => sending(plain, &Wire { after: Some("\t".into()), ..replacing("\t", raw("", "")) }),
        Site::Value => sending(marked(Place::Argument), &replacing(&format!("\"{MARK}\""), raw("", ""))),
        Site::Text => sending(marked(Place::Argument), &replacing(MARK, raw("", ""))),
        Site::Id => sending(marked(Place::Id), &replacing(MARK, raw("", ""))),
        Site::Head => sending(plain, &Wire { keep: Some(count as i64), ..wire }),
        Site::Tail => sending(plain, &Wire { keep: Some(-(count as i64)), ..wire }),
    }
}

/// A server may refuse it, or begin anew; either way the conversation is open afterwards.
fn handshake(call: &Call) -> Vec<Value> {
    let initialized = json!({"send": {"method": "notifications/initialized"}});
    vec![sending(call.message.clone(), &Wire::default()), answered(), initialized]
}

fn sequence(moves: &[Move], is_joined: bool, pause: &str) -> Vec<Value> {
    let wire = Wire { joined: is_joined, ..Wire::default() };
    let cancel = |name: String| json!({"cancel": name});
    let mut steps = Vec::new();
    let mut latest = None;
    // Slow requests are cancelled before anything waits for answers.
    let mut running: Vec<String> = Vec::new();
    for (index, next) in moves.iter().chain([&Move::Settle]).enumerate() {
        match next {
            Move::Send { call, .. } if call.kind == CallKind::Handshake => {
                steps.extend(running.drain(..).map(cancel).chain(handshake(call)));
            }
            Move::Send { call, times } => {
                let mut step = sending(call.message.clone(), &wire);
                if *times > 1 {
                    step["times"] = (*times).into();
                }
                let is_cancelled = moves[index..].iter().any(|later| matches!(later, Move::Cancel));
                if call.kind == CallKind::Slow || call.kind == CallKind::Quick && is_cancelled {
                    let name = format!("r{index}");
                    step = named(step, &name);
                    if call.kind == CallKind::Slow {
                        running.push(name.clone());
                    }
                    latest = Some(name);
                }
                steps.push(step);
            }
            Move::Cancel => {
                running.retain(|name| Some(name) != latest.as_ref());
                steps.extend(latest.clone().map(cancel));
            }
            Move::Settle => steps.extend(running.drain(..).map(cancel).chain([answered()])),
            Move::Pause => steps.push(json!({"wait": pause})),
        }
    }
    steps
}
