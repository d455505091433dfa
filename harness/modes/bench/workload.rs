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
    fn new(text: &str) -> Self {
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
        let mut output = Vec::new();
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
    /// The definition of the tool that it calls, if one is listed.
    pub tool: Option<Value>,
    pub variants: Vec<Variant>,
    /// Its weight, and those of the kinds before it.
    weight_so_far: u64,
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
                peer.screen(&message).map_err(|Refusal(tool)| {
                    ConnectError::new(
                        format!("a request would call `{tool}`, which is not allowed"),
                        "Name it with --allow-tool.",
                    )
                })?;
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
            let tool = request.tool().and_then(|name| peer.conversation().tool(name)).cloned();
            kinds.push(RequestKind { label: request.label.clone(), tool, variants, weight_so_far });
        }
        let mut headers = peer.headers_for("POST", &Value::Null);
        headers.0.retain(|(name, _)| !is_mirrored(name) && !name.eq_ignore_ascii_case(keys::SESSION_HEADER));
        Ok(Self { kinds, headers })
    }

    /// The kind of the request with this number.
    #[inline]
    pub fn kind_of(&self, number: u64) -> usize {
        let [_, .., last] = &self.kinds[..] else { return 0 };
        let point = (u128::from(number.wrapping_mul(GOLDEN_RATIO)) * u128::from(last.weight_so_far)) >> 64;
        self.kinds.partition_point(|kind| u128::from(kind.weight_so_far) <= point)
    }

    #[cfg(test)]
    pub fn of_weights(weights: &[u64]) -> Self {
        let kind = |index: usize| RequestKind {
            label: index.to_string(),
            tool: None,
            variants: vec![Variant { body: Template::new("{}"), fields: Template::new("") }],
            weight_so_far: weights[..=index].iter().sum(),
        };
        Self { kinds: (0..weights.len()).map(kind).collect(), headers: Headers::default() }
    }
}

fn message(request: &Request, params: &Value, peer: &Peer) -> Value {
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
