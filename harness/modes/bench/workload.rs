//! The requests of a run, rendered once, with gaps for the id.

use serde_json::{Value, json};

use super::plan::{Request, UNIQUE};
use crate::{
    peer::client::{Peer, Refusal},
    spec::{keys, wire::Headers},
    transport::ConnectError,
};

const MAX_BYTES: usize = 256 << 20;
/// Multiples of the golden ratio spread evenly, so that any stretch of a run has the mix of the whole.
const GOLDEN_RATIO: u64 = 0x9e37_79b9_7f4a_7c15;

/// Text with the request's id between each two pieces.
pub struct Template(Vec<Box<[u8]>>);

impl Template {
    pub fn new(text: &str) -> Self {
        Self(text.split(&UNIQUE.to_string()).map(|piece| piece.as_bytes().into()).collect())
    }

    #[inline]
    pub fn write(&self, id: u64, output: &mut Vec<u8>) {
        let mut digits = itoa::Buffer::new();
        let digits = digits.format(id).as_bytes();
        let Some((last, pieces)) = self.0.split_last() else { return };
        for piece in pieces {
            output.extend_from_slice(piece);
            output.extend_from_slice(digits);
        }
        output.extend_from_slice(last);
    }

    pub fn filled(&self, id: u64) -> Vec<u8> {
        let mut output = Vec::with_capacity(self.0.iter().map(|piece| piece.len() + 20).sum());
        self.write(id, &mut output);
        output
    }
}

/// One request with one set of arguments.
pub struct Variant {
    pub body: Template,
    /// The HTTP header lines that mirror the body.
    pub fields: Template,
}

pub struct RequestKind {
    pub label: String,
    pub tool_name: Option<String>,
    /// The definition of the tool that it calls, if one is listed.
    pub tool: Option<Value>,
    /// Empty for a step of a flow.
    pub variants: Vec<Variant>,
    /// Its weight, and those of the kinds before it.
    weight_so_far: u64,
}

impl RequestKind {
    pub fn new(label: &str, tool_name: Option<&str>, peer: &Peer) -> Self {
        let tool = tool_name.and_then(|name| peer.conversation().tool(name)).cloned();
        let (label, tool_name) = (label.to_owned(), tool_name.map(str::to_owned));
        Self { label, tool_name, tool, variants: Vec::new(), weight_so_far: 0 }
    }
}

pub struct Workload {
    pub kinds: Vec<RequestKind>,
    /// The HTTP headers that every request has.
    pub headers: Headers,
}

impl Workload {
    /// `peer` adds its era's envelope, and its tool policy screens every variant.
    pub fn render(requests: &[Request], peer: &mut Peer) -> Result<Self, ConnectError> {
        let (mut kinds, mut weight_so_far, mut bytes) = (Vec::new(), 0, 0);
        for request in requests {
            let mut variants = Vec::new();
            for params in &request.variants {
                let message = message(request, params, peer);
                screen(&message, peer)?;
                let body = message.to_string();
                bytes += body.len();
                if bytes > MAX_BYTES {
                    return Err(ConnectError::new(
                        "the requests take more than 256 MiB",
                        "Give `vary` fewer values.",
                    ));
                }
                let mirrored =
                    peer.headers_for("POST", &message).0.into_iter().filter(|(name, _)| is_mirrored(name));
                let fields: String = mirrored.map(|(name, value)| format!("{name}: {value}\r\n")).collect();
                variants.push(Variant { body: Template::new(&body), fields: Template::new(&fields) });
            }
            weight_so_far += u64::from(request.weight);
            kinds.push(RequestKind {
                variants,
                weight_so_far,
                ..RequestKind::new(&request.label, request.tool(), peer)
            });
        }
        Ok(Self::new(kinds, peer))
    }

    pub fn new(kinds: Vec<RequestKind>, peer: &Peer) -> Self {
        let mut headers = peer.headers_for("POST", &Value::Null);
        headers.0.retain(|(name, _)| !is_mirrored(name) && !name.eq_ignore_ascii_case(keys::SESSION_HEADER));
        Self { kinds, headers }
    }

    /// The kind of the request with this number.
    #[inline]
    pub fn kind_of(&self, number: u64) -> usize {
        let [_, .., last] = &self.kinds[..] else { return 0 };
        let point = spread(number, last.weight_so_far);
        self.kinds.partition_point(|kind| kind.weight_so_far <= point)
    }

    #[cfg(test)]
    pub fn of_weights(weights: &[u64]) -> Self {
        let kind = |index: usize| RequestKind {
            label: index.to_string(),
            tool_name: None,
            tool: None,
            variants: vec![Variant { body: Template::new("{}"), fields: Template::new("") }],
            weight_so_far: weights[..=index].iter().sum(),
        };
        Self { kinds: (0..weights.len()).map(kind).collect(), headers: Headers::default() }
    }
}

/// A number below `bound`. Those of successive `number`s spread evenly.
#[inline]
pub fn spread(number: u64, bound: u64) -> u64 {
    ((u128::from(number.wrapping_mul(GOLDEN_RATIO)) * u128::from(bound)) >> 64) as u64
}

/// Refuses a call of a tool that the policy does not allow.
pub fn screen(message: &Value, peer: &Peer) -> Result<(), ConnectError> {
    peer.screen(message).map_err(|Refusal(tool)| {
        ConnectError::new(
            format!("a request would call `{tool}`, which is not allowed"),
            if peer.setup().policy.filter.allows(&tool) {
                "Name it with --allow-tool."
            } else {
                "The config file excludes it."
            },
        )
    })
}

pub fn message(request: &Request, params: &Value, peer: &Peer) -> Value {
    let mut message = json!({"jsonrpc": "2.0", "id": UNIQUE, "method": request.method});
    if !params.is_null() {
        message["params"] = params.clone();
    }
    if request.asks_for_progress && message["params"].get("_meta").is_none_or(Value::is_object) {
        message["params"]["_meta"]["progressToken"] = UNIQUE.into();
    }
    peer.enveloped(message)
}

fn is_mirrored(header: &str) -> bool {
    [keys::METHOD_HEADER, keys::NAME_HEADER].contains(&header)
        || header.starts_with(keys::PARAM_HEADER_PREFIX)
}
