//! The server behind a proxy: each request goes to it once, and its response comes back as it is.

use std::sync::Arc;

use hyper_util::client::proxy::matcher::Matcher;
use url::Url;

use super::config::RemoteConfig;
use crate::{
    spec::wire::{ExchangeEnd, Resend},
    transport::{
        ConnectError, Limits, Outgoing, Remote,
        http::{Client, Response, Route},
    },
};

pub struct Upstream {
    config: RemoteConfig,
    client: Client,
    /// Where POSTs to the endpoint were redirected. One with an effect could not follow a 301 or 302 itself.
    posts: Route,
}

impl Upstream {
    pub fn new(remote: &Remote, limits: Limits) -> Result<Self, ConnectError> {
        let config = RemoteConfig::new(remote, limits, &Matcher::from_env())?;
        let posts = Route::new(config.route.url());
        Ok(Self { client: Client::new(config.origin.clone(), Arc::default()), config, posts })
    }

    pub fn url(&self) -> Url {
        self.config.route.url()
    }

    pub async fn is_listening(&self) -> bool {
        self.config.origin.dialer.port_is_open().await
    }

    /// Follows redirects within the origin, which would otherwise lead the client around the proxy.
    pub async fn send(
        &self,
        url: &Url,
        request: &Outgoing,
        mut on_resend: impl FnMut(Resend),
    ) -> Result<Response, ExchangeEnd> {
        let is_post_to_endpoint = *url == self.url() && request.http_method.as_deref() == Some("POST");
        let mut url =
            if is_post_to_endpoint && request.may_have_effect { self.posts.url() } else { url.clone() };
        let response = self.client.send_following(&mut url, request, &mut on_resend).await?;
        if is_post_to_endpoint && response.is_success() && !response.is_web_page() {
            self.posts.move_to(url);
        }
        Ok(response)
    }
}
