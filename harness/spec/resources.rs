//! What `resources/read` returns.

use base64::{
    Engine, alphabet,
    engine::{DecodePaddingMode, GeneralPurpose, GeneralPurposeConfig},
};
use serde_json::Value;

/// The position, in a result's `contents`, of the item for `uri`. A lone one may spell its URI in another way.
pub fn position_of(uri: &str, result: &Value) -> Option<usize> {
    let contents = result["contents"].as_array()?;
    contents.iter().position(|item| item["uri"] == uri).or((contents.len() == 1).then_some(0))
}

/// `None` for an item that is malformed, which the shapes report.
pub fn bytes_of(item: &Value) -> Option<Vec<u8>> {
    if let Some(text) = item["text"].as_str() {
        return Some(text.into());
    }
    let padding = GeneralPurposeConfig::new().with_decode_padding_mode(DecodePaddingMode::Indifferent);
    GeneralPurpose::new(&alphabet::STANDARD, padding)
        .decode(item["blob"].as_str()?.replace(['\r', '\n'], ""))
        .ok()
}
