//! Links to a server behind a URL: Streamable HTTP, HTTP+SSE and WebSocket.

mod advice;
mod config;
mod detect;
mod exchanges;
mod fast;
pub(super) mod listeners;
mod opening;
mod server;
mod sessions;
mod sse;
pub(super) mod unnamed_url;
mod upstream;
mod websocket;

use std::sync::{Arc, Mutex, atomic::Ordering};

use hyper_util::client::proxy::matcher::Matcher;
pub use sessions::finish_closing_sessions;
pub use upstream::Upstream;
use url::Url;

pub use self::config::shown;
pub(super) use self::config::{as_http, base_headers};
use self::{config::RemoteConfig, exchanges::Exchanges, server::Server, sessions::Sessions};
use super::{
    ConnectError, GuardedFetcher, Limits, Link, Remote,
    http::{Client, is_loopback},
    link::Lifetime,
    lock,
};
use crate::spec::{
    Transport,
    wire::{Headers, Resend},
};

pub(super) struct RemoteTarget {
    config: RemoteConfig,
    pub transport: Transport,
    pub first_answer_time: std::time::Duration,
    server: Option<Server>,
    pub fetcher: GuardedFetcher,
    /// The server wants credentials, so the transport is the chosen one or a guess.
    pub refusal: Option<ConnectError>,
    /// Detection is no conversation, so the first link reports these.
    detection_retries: Mutex<Vec<String>>,
}

impl RemoteTarget {
    pub async fn prepare(remote: Remote, limits: Limits, proxies: &Matcher) -> Result<Self, ConnectError> {
        let config = RemoteConfig::new(&remote, limits, proxies)?;
        let fetcher = GuardedFetcher::of(&remote, limits.timeout);
        let server = remote.server.map(Server::new);
        let began = std::time::Instant::now();
        let mut retries = Vec::new();
        let detected = match &server {
            Some(server) => server.start_and_detect(&config, &mut retries).await,
            None => detect::detect(&config, true, limits.startup_timeout, &mut retries)
                .await
                .map_err(|failed| failed.error),
        };
        let (transport, refusal) = match detected {
            Err(error) if error.wants_credentials() => {
                (config.chosen.unwrap_or(Transport::Http), Some(error))
            }
            detected => (detected?, None),
        };
        Ok(Self {
            config,
            transport,
            first_answer_time: began.elapsed(),
            server,
            fetcher,
            refusal,
            detection_retries: Mutex::new(retries),
        })
    }

    pub async fn authorization(&self) -> Option<String> {
        self.config.origin.authorization().await
    }

    pub fn refusal_for(&self, status: u16, headers: &Headers) -> ConnectError {
        advice::wants_credentials(&self.config, status, headers)
    }

    pub fn dial_ahead(&self, is_on: bool) {
        self.config.origin.dials_ahead.store(is_on, Ordering::Relaxed);
    }

    pub fn resent_count(&self) -> u64 {
        self.config.origin.resent.load(Ordering::Relaxed)
    }

    pub fn url(&self) -> Url {
        self.config.url()
    }

    pub fn is_ours(&self) -> bool {
        self.server.is_some()
    }

    pub fn is_loopback(&self) -> bool {
        is_loopback(&self.url())
    }

    pub fn listens_beyond_loopback(&self) -> Option<bool> {
        if !self.is_loopback() {
            return None;
        }
        listeners::beyond_loopback(self.url().port_or_known_default()?)
    }

    pub async fn connect(&self) -> Result<Link, ConnectError> {
        let process = match &self.server {
            Some(server) => Some(server.running(&self.config).await?),
            None => None,
        };
        let (mut link, handles, commands) = Link::new(Lifetime::Remote(process.clone()));
        for retry in std::mem::take(&mut *lock(&self.detection_retries)) {
            handles.reporter.resent(Link::LISTENING_EXCHANGE, Resend::InDetection(retry));
        }
        let client = Client::new(self.config.origin.clone(), handles.status.clone())
            .reporting_to(handles.reporter.clone());
        let with_stderr =
            |error| ConnectError { stderr: process.iter().map(|p| p.output()).collect(), ..error };
        let limit = self.config.limits.max_message;
        if self.transport == Transport::Ws {
            let socket = websocket::open(&self.config, &client).await.map_err(with_stderr)?;
            link.spawn(websocket::run(socket, commands, handles, process, limit));
            return Ok(link);
        }
        let route = self.config.route.clone();
        let (post_route, listening) = if self.transport == Transport::Sse {
            let (route, events) =
                sse::open(&self.config, &client, &handles.reporter).await.map_err(with_stderr)?;
            (route, Some(events))
        } else {
            (route.clone(), None)
        };
        let (sessions, client) = (Sessions::new(&self.config, &client), Arc::new(client));
        let exchanges = Exchanges { client, sessions, route, post_route, handles, process, limit };
        link.spawn(Arc::new(exchanges).run(commands, listening));
        Ok(link)
    }

    pub async fn shut_down(&self) {
        if let Some(server) = &self.server {
            server.stop().await;
        }
    }
}
