//! Links against `sh` children and scripted listeners on loopback.

mod codecs;
mod detection;
mod exchanges;
mod fast;
pub mod mock;
#[cfg(unix)]
mod processes;
#[cfg(unix)]
mod started_servers;
mod streams;
mod tls_and_proxies;
mod tokens;

use std::time::Duration;

use bytes::Bytes;
use hyper_util::client::proxy::matcher::Matcher;

use super::*;
#[cfg(unix)]
use crate::os::testing::has_ended;
use crate::{
    os::testing::{PATIENCE, eventually},
    spec::{
        Transport,
        wire::{ExchangeEnd, ExchangeId, Headers},
    },
};

pub const LIMITS: Limits = Limits { timeout: PATIENCE, startup_timeout: PATIENCE, max_message: 1 << 20 };

#[cfg(unix)]
fn sh(script: &str) -> Command {
    Command { program: "sh".into(), args: vec!["-c".into(), script.into()], ..Command::default() }
}

fn headers(fields: &[(&str, &str)]) -> Headers {
    Headers(fields.iter().map(|&(name, value)| (name.into(), value.into())).collect())
}

pub fn remote(url: &str, transport: Option<Transport>) -> Remote {
    let url = url.parse().unwrap();
    Remote {
        url,
        transport,
        headers: Headers::default(),
        tokens: None,
        login_command: None,
        ca_cert: None,
        insecure: false,
        server: None,
    }
}

/// Ignores the proxies of the machine that runs the tests.
pub async fn prepare(remote: Remote, limits: Limits) -> Result<Connector, ConnectError> {
    let connector =
        Connector::reach_with_proxies(Endpoint::Remote(remote.into()), limits, &Matcher::builder().build())
            .await?;
    connector.refusal().cloned().map_or(Ok(connector), Err)
}

async fn link_to(remote: Remote) -> Link {
    prepare(remote, LIMITS).await.unwrap().connect().await.unwrap()
}

fn outgoing(exchange: ExchangeId, chunks: &[&str]) -> Outgoing {
    let chunks = chunks.iter().map(|chunk| Bytes::copy_from_slice(chunk.as_bytes())).collect();
    Outgoing { exchange, chunks, ..Outgoing::default() }
}

#[cfg(unix)]
fn frame(exchange: Option<ExchangeId>, text: &'static str) -> Incoming {
    Incoming::Frame { exchange, bytes: text.into() }
}

async fn next_close(link: &mut Link) -> String {
    let Incoming::Closed { reason } = next(link).await else { panic!("expected the link to close") };
    reason.to_string()
}

async fn next(link: &mut Link) -> Incoming {
    tokio::time::timeout(PATIENCE, link.receive()).await.expect("nothing arrived")
}

/// Everything up to the next `Ended` or `Closed`, in short.
async fn story(link: &mut Link) -> Vec<String> {
    let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
    let mut told = Vec::new();
    loop {
        told.push(match next(link).await {
            Incoming::Resent { resend, .. } => resend.to_string(),
            Incoming::Head { status, .. } => status.to_string(),
            Incoming::Frame { bytes, .. } => text(&bytes),
            Incoming::Sse { event, .. } => {
                format!(
                    "{} {}",
                    if event.cut_off { "cut" } else { "event" },
                    text(&event.data.unwrap_or_default())
                )
            }
            Incoming::Oversize { .. } => "oversize".into(),
            Incoming::Ended { end, .. } => return [told, vec![format!("{end:?}")]].concat(),
            Incoming::Closed { reason } => return [told, vec![reason.to_string()]].concat(),
        });
    }
}

async fn ask(link: &mut Link, outgoing: Outgoing) -> Vec<String> {
    link.send(outgoing);
    story(link).await
}

#[track_caller]
fn assert_says<T>(outcome: Result<T, ConnectError>, message: &str, next_step: &str) -> ConnectError {
    let Err(error) = outcome else { panic!("expected the error `{message}`") };
    assert!(error.message.contains(message) && error.next_step.contains(next_step), "{error:?}");
    assert!(!format!("{error:?}").contains("secret"), "{error:?}");
    error
}
