//! From a request to its final response: redirects, throttling and the renewal of tokens.
//!
//! Each request gets a connection of its own. On a kept one, a hang-up could not be told from an idle
//! timeout that crossed with the request, and neither a finding nor a second try would be safe.

use std::{
    borrow::Cow,
    sync::{
        Arc, Mutex,
        atomic::{AtomicBool, AtomicU64, Ordering},
    },
    time::{Duration, Instant, SystemTime},
};

use tokio::time::{sleep, timeout};
use url::Url;

use super::{
    Dialer, Failure, Response, Socket,
    keep_alive::KeepAlive,
    request::{RenderedRequest, method},
    spare::Spare,
    throttle::Throttle,
    trace_request,
};
use crate::{
    spec::wire::{Headers, Resend},
    trace::Trace,
    transport::{Outgoing, Token, TokenSource, inbox::InboxSender, link::LinkStatus, lock},
};

const MAX_REDIRECTS: u32 = 5;

/// What all links to a server share. No request ever goes to another origin.
pub struct Origin {
    pub dialer: Dialer,
    /// Sent with every request that does not name them itself.
    headers: Headers,
    pub tokens: Option<TokenSource>,
    pub keep_alive: KeepAlive,
    /// Each link opens the connection for its next request ahead of time.
    pub dials_ahead: AtomicBool,
    /// How often a request has been sent again, on any connection.
    pub resent: AtomicU64,
    /// A 429 or 503 outlasted our longest wait, and no request has been served since.
    throttled_past_bound: AtomicBool,
}

impl Origin {
    pub fn new(dialer: Dialer, headers: Headers, tokens: Option<TokenSource>) -> Self {
        Self {
            dialer,
            headers,
            tokens,
            keep_alive: KeepAlive::default(),
            dials_ahead: AtomicBool::new(false),
            resent: AtomicU64::new(0),
            throttled_past_bound: AtomicBool::new(false),
        }
    }

    /// The head of a POST with the headers `own`, up to where the body's length would come.
    pub fn post_head_start(&self, url: &Url, own: &Headers, token: Option<&Token>) -> Vec<u8> {
        let mut request = Outgoing { headers: own.clone(), ..Outgoing::default() };
        if let Some(token) = token {
            request.headers.set("Authorization", token.authorization());
        }
        let head = RenderedRequest::new(&request, url, &self.headers, self.dialer.forwarding_headers())
            .writes
            .chunks
            .concat();
        head.strip_suffix(b"Content-Length: 0\r\n\r\n").unwrap_or(&head).to_vec()
    }

    pub fn sends(&self, header: &str) -> bool {
        self.headers.get(header).is_some()
    }

    /// The `Authorization` value that a request would carry now.
    pub async fn authorization(&self) -> Option<String> {
        match &self.tokens {
            Some(tokens) => Some(tokens.current().await?.authorization().to_owned()),
            None => self.headers.get("authorization").map(str::to_owned),
        }
    }
}

/// An address that moves when it is redirected. Clones move together.
#[derive(Clone)]
pub struct Route {
    given: Url,
    current: Arc<Mutex<Url>>,
}

impl Route {
    pub fn new(url: Url) -> Self {
        let given = without_userinfo(url);
        Self { current: Arc::new(Mutex::new(given.clone())), given }
    }

    pub fn url(&self) -> Url {
        lock(&self.current).clone()
    }

    pub fn move_to(&self, url: Url) {
        *lock(&self.current) = url;
    }
}

/// Sends the requests of one link.
pub struct Client {
    origin: Arc<Origin>,
    status: Arc<LinkStatus>,
    /// Is told of each request that is sent again.
    reporter: Option<InboxSender>,
    has_posted: AtomicBool,
    spare: Spare,
}

impl Client {
    pub fn new(origin: Arc<Origin>, status: Arc<LinkStatus>) -> Self {
        Self { origin, status, reporter: None, has_posted: AtomicBool::new(false), spare: Spare::default() }
    }

    pub(in crate::transport) fn reporting_to(self, reporter: InboxSender) -> Self {
        Self { reporter: Some(reporter), ..self }
    }

    /// A redirect that is not followed, and a 429 or 503 that is not waited out, are final responses.
    pub async fn send(&self, route: &Route, outgoing: &Outgoing) -> Result<Response, Failure> {
        let mut url = self.first_address(route, outgoing);
        if let Some((name, value)) = &outgoing.query {
            url.query_pairs_mut().append_pair(name, value);
        }
        let mut on_resend = |resend| {
            self.origin.resent.fetch_add(1, Ordering::Relaxed);
            if let Some(reporter) = &self.reporter {
                reporter.resent(outgoing.exchange, resend);
            }
        };
        let mut throttle = Throttle::default();
        let first_url = url.clone();
        loop {
            let response = self.send_following(&mut url, outgoing, &mut on_resend).await?;
            let Some(wait) = self.wait_for(outgoing, &response, &mut throttle) else {
                if url != first_url && shows_that_the_endpoint_moved(outgoing, &response) {
                    route.move_to(url);
                }
                return Ok(response);
            };
            on_resend(Resend::Throttled { status: response.status, wait });
            drop(response);
            *lock(&self.status.throttled) += wait;
            sleep(wait).await;
        }
    }

    /// A link's first POST goes where the user pointed, so that its transcript shows any redirect.
    fn first_address(&self, route: &Route, outgoing: &Outgoing) -> Url {
        let may_be_redirected =
            self.reporter.is_some() && method(outgoing) == "POST" && !outgoing.may_have_effect;
        if may_be_redirected && !self.has_posted.swap(true, Ordering::Relaxed) {
            route.given.clone()
        } else {
            route.url()
        }
    }

    /// Follows redirects within the origin, and leaves `url` at the last address.
    pub async fn send_following(
        &self,
        url: &mut Url,
        outgoing: &Outgoing,
        on_resend: &mut impl FnMut(Resend),
    ) -> Result<Response, Failure> {
        let mut redirects = 0;
        loop {
            let response = self.send_signed(url, outgoing, on_resend).await?;
            let may_follow = match response.status {
                // These say that the request was not carried out.
                307 | 308 => true,
                303 => method(outgoing) == "GET",
                _ => !outgoing.may_have_effect,
            };
            match redirect_target(url, &response) {
                Some(target)
                    if may_follow && target.origin() == url.origin() && redirects < MAX_REDIRECTS =>
                {
                    on_resend(Resend::Redirected { status: response.status, path: target.path().to_owned() });
                    *url = target;
                    redirects += 1;
                }
                _ => return Ok(response),
            }
        }
    }

    /// Takes a response that has been read, whose connection may show how long the server keeps one.
    pub fn finish(&self, response: Response) {
        if let Some(socket) = response.into_idle_socket() {
            self.origin.keep_alive.offer(socket, Instant::now());
        }
    }

    pub fn trace(&self) -> &Trace {
        &self.status.trace
    }

    pub fn throttled_for(&self) -> Duration {
        *lock(&self.status.throttled)
    }

    /// Like `timeout`, but waits for a 429 or 503 do not count.
    pub async fn within<T>(&self, limit: Duration, work: impl Future<Output = T>) -> Option<T> {
        let mut work = std::pin::pin!(work);
        let (mut allowance, mut counted) = (limit, self.throttled_for());
        loop {
            match timeout(allowance, &mut work).await {
                Ok(output) => return Some(output),
                Err(_) if self.throttled_for() == counted => return None,
                Err(_) => (allowance, counted) = (self.throttled_for() - counted, self.throttled_for()),
            }
        }
    }

    fn wait_for(
        &self,
        outgoing: &Outgoing,
        response: &Response,
        throttle: &mut Throttle,
    ) -> Option<Duration> {
        let past_bound = &self.origin.throttled_past_bound;
        if !matches!(response.status, 429 | 503) {
            past_bound.store(false, Ordering::Relaxed);
            return None;
        }
        // Either status may come from a service behind the server, after the work was done.
        if outgoing.may_have_effect || past_bound.load(Ordering::Relaxed) {
            return None;
        }
        let wait = throttle.next_wait(&response.headers, SystemTime::now());
        past_bound.store(wait.is_none(), Ordering::Relaxed);
        wait
    }

    /// With the current token, and once more with its successor after a 401, which says that the
    /// request was not applied (RFC 9110, section 15.5.2).
    async fn send_signed(
        &self,
        url: &Url,
        outgoing: &Outgoing,
        on_resend: &mut impl FnMut(Resend),
    ) -> Result<Response, Failure> {
        let tokens = match &self.origin.tokens {
            Some(tokens) if outgoing.headers.get("authorization").is_none() => tokens,
            _ => return self.send_once(url, outgoing, None).await,
        };
        let token = tokens.current().await;
        let response = self.send_once(url, outgoing, token.as_deref()).await?;
        let Some(token) = tokens.after(token.as_ref(), response.status, &response.headers).await else {
            return Ok(response);
        };
        on_resend(Resend::TokenRenewed);
        drop(response);
        let response = self.send_once(url, outgoing, Some(&token)).await?;
        if response.status != 401 {
            tokens.after(Some(&token), response.status, &response.headers).await;
        }
        Ok(response)
    }

    /// With no redirect, wait or renewal.
    pub async fn send_once(
        &self,
        url: &Url,
        outgoing: &Outgoing,
        token: Option<&Token>,
    ) -> Result<Response, Failure> {
        let Origin { dialer, headers, .. } = &*self.origin;
        let mut headers = Cow::Borrowed(headers);
        if let Some(token) = token {
            headers.to_mut().set("Authorization", token.authorization());
        }
        let request = RenderedRequest::new(outgoing, url, &headers, dialer.forwarding_headers());
        let connection = self.connect().await?;
        let trace = self.trace().of_exchange(Some(outgoing.exchange));
        if trace.is_on() {
            trace_request(&trace, &request.writes.chunks[0], &outgoing.chunks.concat());
        }
        let mut response = Response::to(request, connection).await?;
        trace.response(response.status, &response.headers);
        response.trace = trace;
        Ok(response)
    }

    async fn connect(&self) -> Result<Socket, Failure> {
        let origin = self.origin.clone();
        if origin.dials_ahead.load(Ordering::Relaxed)
            && let Some(socket) = self.spare.exchange(async move { origin.dialer.dial().await }).await
        {
            return Ok(socket);
        }
        self.origin.dialer.dial().await
    }
}

/// Where a redirect leads.
pub fn redirect_target(url: &Url, response: &Response) -> Option<Url> {
    if !matches!(response.status, 301..=303 | 307 | 308) {
        return None;
    }
    url.join(response.headers.get("location")?).ok().map(without_userinfo)
}

/// A stray GET that is sent to the docs, or a request without credentials that is sent to a sign-in
/// page, must not take every later request there.
fn shows_that_the_endpoint_moved(outgoing: &Outgoing, response: &Response) -> bool {
    let reached_endpoint = match method(outgoing) {
        "POST" => !response.is_web_page() && !(300..400).contains(&response.status),
        _ => response.status == 101 || response.headers.is_event_stream(),
    };
    reached_endpoint && outgoing.query.is_none() && outgoing.headers.get("authorization").is_none()
}

fn without_userinfo(mut url: Url) -> Url {
    // These fail only for a URL that cannot hold userinfo.
    let _ = (url.set_username(""), url.set_password(None));
    url
}
