//! Whether the author's own tools, resources and prompts work, for one caller and for several.

pub mod blocking;
mod browsers;
pub mod crash;
mod exercise;
pub mod first_call;
mod idle;
mod overlap;
mod reading;
mod second_client;
pub mod verdict;

use super::{Procedure, procedure};
use crate::case::Phase;
use blocking::NOT_BLOCKING;
pub use overlap::OWN_ANSWER;
use reading::INTERNAL_ERROR_CODE;
pub use second_client::SECOND_CLIENT_SERVED;
pub use verdict::NO_CRASH;

pub const PROCEDURES: &[Procedure] = &[
    procedure!("read-resource", reading::resource, [NO_CRASH, INTERNAL_ERROR_CODE], phase: Some(Phase::Reading)),
    procedure!("read-template", reading::template, [NO_CRASH], phase: Some(Phase::Exercise), needs_first_calls: true),
    procedure!("get-prompt", reading::prompt, [NO_CRASH, INTERNAL_ERROR_CODE], phase: Some(Phase::Exercise), needs_first_calls: true),
    procedure!("vary-arguments", exercise::tool, [NO_CRASH, NOT_BLOCKING, OWN_ANSWER], phase: Some(Phase::Exercise), needs_first_calls: true),
    procedure!("large-numbers", exercise::large_numbers, [NO_CRASH], needs_first_calls: true),
    procedure!("second-client", second_client::second_client, [SECOND_CLIENT_SERVED, OWN_ANSWER], needs_first_calls: true),
    procedure!("cors", browsers::cors, [browsers::CORS_HEADERS]),
    procedure!("idle-stream", idle::idle_stream, [idle::STAYS_OPEN]),
];
