//! Links to a server behind a URL: Streamable HTTP, HTTP+SSE and WebSocket.

mod advice;
mod bare;
mod detect;
mod exchanges;
mod listeners;
mod server;
mod sessions;
mod site;
mod sse;
mod upstream;
mod websocket;

use std::sync::Arc;

use hyper_util::client::proxy::matcher::Matcher;
pub use sessions::finish_closing_sessions;
pub use upstream::Upstream;
use url::Url;

pub use self::site::shown;
pub(super) use self::site::{as_http, standing_headers};
use self::{exchanges::Exchanges, server::Server, sessions::Sessions, site::Site};
use super::{
    ConnectError, Limits, Link, Remote, Web,
    http::{Client, is_loopback},
    link::Lifetime,
};
use crate::spec::{Transport, wire::Headers};

pub(super) struct RemoteTarget {
    site: Site,
    pub transport: Transport,
    pub first_answer_time: std::time::Duration,
    server: Option<Server>,
    pub web: Web,
    /// The server wants credentials, so the transport is the chosen one or a guess.
    pub refusal: Option<ConnectError>,
}

impl RemoteTarget {
    pub async fn prepare(remote: Remote, limits: Limits, proxies: &Matcher) -> Result<Self, ConnectError> {
        let site = Site::new(&remote, limits, proxies)?;
        let web = Web::of(&remote, limits.timeout);
        let server = remote.server.map(Server::new);
        let began = std::time::Instant::now();
        let detected = match &server {
            Some(server) => server.start_and_detect(&site).await,
            None => detect::detect(&site, true, limits.startup_timeout).await.map_err(|miss| miss.error),
        };
        let (transport, refusal) = match detected {
            Err(error) if error.wants_credentials() => (site.chosen.unwrap_or(Transport::Http), Some(error)),
            detected => (detected?, None),
        };
        Ok(Self { site, transport, first_answer_time: began.elapsed(), server, web, refusal })
    }

    pub async fn authorization(&self) -> Option<String> {
        self.site.origin.authorization().await
    }

    pub fn refusal_for(&self, status: u16, headers: &Headers) -> ConnectError {
        advice::wants_credentials(&self.site, status, headers)
    }

    pub fn url(&self) -> Url {
        self.site.url()
    }

    pub fn is_ours(&self) -> bool {
        self.server.is_some()
    }

    pub fn is_loopback(&self) -> bool {
        is_loopback(&self.url())
    }

    pub fn listens_beyond_loopback(&self) -> Option<bool> {
        listeners::beyond_loopback(self.url().port_or_known_default().filter(|_| self.is_loopback())?)
    }

    pub async fn connect(&self) -> Result<Link, ConnectError> {
        let process = match &self.server {
            Some(server) => Some(server.running(&self.site).await?),
            None => None,
        };
        let (mut link, wiring, orders) = Link::new(Lifetime::Remote(process.clone()));
        let client = Client::new(self.site.origin.clone(), wiring.gauges.clone());
        let with_stderr =
            |error| ConnectError { stderr: process.iter().map(|p| p.output()).collect(), ..error };
        let limit = self.site.limits.max_message;
        if self.transport == Transport::Ws {
            let socket = websocket::open(&self.site, &client).await.map_err(with_stderr)?;
            link.spawn(websocket::run(socket, orders, wiring, process, limit));
            return Ok(link);
        }
        let client = client.reporting_to(wiring.reporter.clone());
        let route = self.site.route.clone();
        let (post_route, listening) = if self.transport == Transport::Sse {
            let (route, events) =
                sse::open(&self.site, &client, &wiring.reporter).await.map_err(with_stderr)?;
            (route, Some(events))
        } else {
            (route.clone(), None)
        };
        let (client, sessions) = (Arc::new(client), Sessions::new(&self.site));
        let exchanges = Exchanges { client, sessions, route, post_route, wiring, process, limit };
        link.spawn(Arc::new(exchanges).run(orders, listening));
        Ok(link)
    }

    pub async fn shut_down(&self) {
        if let Some(server) = &self.server {
            server.stop().await;
        }
    }
}
