//! The first request on a link, or of detection, and the answers that end both.

use super::{advice, config::RemoteConfig};
use crate::transport::{
    ConnectError, Outgoing,
    http::{Client, Failure, Response},
};

pub(super) struct OpenError {
    pub error: ConnectError,
    /// A server that is still starting may fail like this, so another try may succeed.
    pub is_transient: bool,
}

impl From<ConnectError> for OpenError {
    fn from(error: ConnectError) -> Self {
        Self { error, is_transient: false }
    }
}

pub(super) async fn send(
    config: &RemoteConfig,
    client: &Client,
    request: &Outgoing,
) -> Result<Response, ConnectError> {
    let outcome = client.within(config.limits.startup_timeout, client.send(&config.route, request)).await;
    check(config, outcome).map_err(|failed| failed.error)
}

/// `outcome` is `None` if no answer came in time.
pub(super) fn check(
    config: &RemoteConfig,
    outcome: Option<Result<Response, Failure>>,
) -> Result<Response, OpenError> {
    let (error, is_transient) = match outcome {
        None => (advice::silent(config), true),
        Some(Err(failure)) => {
            (advice::unreachable(config, &failure), matches!(failure, Failure::Refused | Failure::NoAnswer))
        }
        Some(Ok(response)) => match advice::refusal(config, &response) {
            Some(error) => (error, response.status == 503),
            None => return Ok(response),
        },
    };
    Err(OpenError { error, is_transient })
}
