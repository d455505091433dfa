//! Single requests to addresses that a server names. The server may be hostile, so each address is checked first.

use std::{
    net::{IpAddr, Ipv4Addr, SocketAddr},
    path::PathBuf,
    sync::{Arc, Mutex},
    time::Duration,
};

use hyper_util::client::proxy::matcher::Matcher;
use tokio::time::timeout;
use url::Url;

use super::{
    Outgoing, Remote,
    http::{Client, Dialer, Failure, Origin, Trust, is_loopback, resolve},
    remote::{as_http, base_headers, shown},
};
use crate::{os, spec::wire::Headers};

const MAX_BODY: usize = 1 << 20;

/// Fetches what one target points to, unless that is further inside the network. No request carries the target's credentials.
#[derive(Clone)]
pub struct GuardedFetcher {
    target: Url,
    ca_cert: Option<PathBuf>,
    insecure: bool,
    timeout: Duration,
    history: Option<Arc<Mutex<Vec<Fetched>>>>,
}

/// A request that was sent.
#[derive(Clone)]
pub struct Fetched {
    pub method: String,
    pub url: Url,
    pub body: Vec<u8>,
    pub page: Option<Page>,
}

#[derive(Clone, Debug)]
pub struct Page {
    pub status: u16,
    pub headers: Headers,
    /// Empty for an event stream, which would not end.
    pub body: Vec<u8>,
}

/// From the most private to the most public. A server may point only to its own zone or a more public one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Zone {
    /// Link-local and the like, where clouds hand out a machine's credentials.
    Reserved,
    Loopback,
    Private,
    Public,
}

impl GuardedFetcher {
    pub fn of(remote: &Remote, timeout: Duration) -> Self {
        let target = as_http(remote.url.clone());
        Self { target, ca_cert: remote.ca_cert.clone(), insecure: remote.insecure, timeout, history: None }
    }

    /// From now on it keeps what it fetches.
    pub fn with_history(self) -> Self {
        Self { history: Some(Arc::default()), ..self }
    }

    pub fn history(&self) -> Vec<Fetched> {
        self.history.iter().flat_map(|kept| os::lock(kept).clone()).collect()
    }

    /// The target's address as the user gave it, with `http` for `ws`.
    pub fn target(&self) -> &Url {
        &self.target
    }

    /// Refuses an address that the target must not lead us to, and resolves any other.
    pub async fn admit(&self, url: &Url) -> Result<Vec<SocketAddr>, String> {
        let refused = |why: &str| format!("{} is not followed: {why}", shown(url));
        check_spelling(url, &self.target).map_err(refused)?;
        // A name that is unknown here may be known to a proxy.
        let addresses = self.addresses(url).await;
        let zone = addresses.iter().map(|address| Zone::of(address.ip())).min().unwrap_or(Zone::Public);
        if zone < Zone::Public && url.origin() != self.target.origin() {
            let own = self.addresses(&self.target).await.into_iter().map(|address| Zone::of(address.ip()));
            check_zone(zone, own.max().unwrap_or(Zone::Public)).map_err(refused)?;
        }
        Ok(addresses)
    }

    /// Follows no redirect.
    pub async fn fetch(&self, url: &Url, request: &Outgoing) -> Result<Page, String> {
        let addresses = self.admit(url).await?;
        let trust = Trust::new(self.ca_cert.as_deref(), self.insecure).map_err(|error| error.message)?;
        let dialer = Dialer::direct(url, trust).pinned_to(addresses).through(&Matcher::from_env(), false);
        let origin = Origin::new(dialer.map_err(|error| error.message)?, base_headers(), None);
        let exchange = async {
            let client = Client::new(Arc::new(origin), Arc::default());
            let mut response = client.send_once(url, request, None).await?;
            let mut body = Vec::new();
            if !response.headers.is_event_stream() {
                response.read_body(&mut body, MAX_BODY).await?;
            }
            Ok::<_, Failure>(Page { status: response.status, headers: response.headers, body })
        };
        let outcome = timeout(self.timeout, exchange).await;
        if let Some(history) = &self.history {
            os::lock(history).push(Fetched {
                method: request.http_method.as_deref().unwrap_or("POST").to_owned(),
                url: url.clone(),
                body: request.chunks.concat(),
                page: outcome.as_ref().ok().and_then(|page| page.as_ref().ok()).cloned(),
            });
        }
        let cause = match outcome {
            Ok(Ok(page)) => return Ok(page),
            Ok(Err(Failure::Oversize)) => "its answer is larger than 1 MiB".to_owned(),
            Ok(Err(failure)) => failure.to_string(),
            Err(_) => {
                format!("no answer came within {} (--timeout)", humantime::format_duration(self.timeout))
            }
        };
        Err(format!("cannot read {}: {cause}", shown(url)))
    }

    async fn addresses(&self, url: &Url) -> Vec<SocketAddr> {
        timeout(self.timeout, resolve(url)).await.ok().and_then(Result::ok).unwrap_or_default()
    }
}

fn check_spelling(url: &Url, target: &Url) -> Result<(), &'static str> {
    match url.scheme() {
        _ if !url.username().is_empty() || url.password().is_some() => {
            Err("it holds a user name or password")
        }
        "http" | "https" if is_loopback(url) && !is_loopback(target) => {
            Err("a server elsewhere may not lead to this machine")
        }
        "https" => Ok(()),
        "http" if is_loopback(url) => Ok(()),
        _ => Err("it is not https"),
    }
}

fn check_zone(zone: Zone, of_target: Zone) -> Result<(), &'static str> {
    match zone {
        Zone::Reserved => Err("it is a link-local or reserved address"),
        _ if zone < of_target => Err("it is a private address, further inside than the server's own"),
        _ => Ok(()),
    }
}

impl Zone {
    fn of(address: IpAddr) -> Self {
        let embedded =
            |high: u16, low: u16| Self::of(Ipv4Addr::from(u32::from(high) << 16 | u32::from(low)).into());
        match address.to_canonical() {
            IpAddr::V4(address) => match address.octets() {
                [169, 254, ..]
                | [100, 100, 100, 200]
                | [168, 63, 129, 16]
                | [192, 0, 0, _]
                | [224..=255, ..] => Self::Reserved,
                [0 | 127, ..] => Self::Loopback,
                [10, ..] | [172, 16..32, ..] | [192, 168, ..] | [100, 64..128, ..] | [198, 18..20, ..] => {
                    Self::Private
                }
                _ => Self::Public,
            },
            IpAddr::V6(address) => match address.segments() {
                [0, 0, 0, 0, 0, 0, high, low]
                | [0x64, 0xff9b, 0, 0, 0, 0, high, low]
                | [0x2002, high, low, ..] => embedded(high, low),
                [0xfe80..0xfec0 | 0xff00..=0xffff, ..] | [0xfd00, 0xec2, ..] => Self::Reserved,
                [0xfc00..=0xffff, ..] | [0x64, 0xff9b, ..] => Self::Private,
                _ => Self::Public,
            },
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Every host here is a literal address or `localhost`, so nothing is looked up or dialled.
    async fn admits(target: &str, address: &str) -> bool {
        let fetcher = GuardedFetcher {
            history: None,
            target: target.parse().unwrap(),
            ca_cert: None,
            insecure: false,
            timeout: Duration::MAX,
        };
        fetcher.admit(&address.parse().unwrap()).await.is_ok()
    }

    const PUBLIC: &str = "https://203.0.113.1/mcp";
    const PRIVATE: &str = "https://10.0.0.1/mcp";
    const LOCAL: &str = "http://127.0.0.1:8080/mcp";

    #[tokio::test]
    async fn a_server_leads_only_outwards() {
        for (address, from) in [
            ("https://198.51.100.7/", [true, true, true]),
            ("https://[2001:db8::1]/", [true, true, true]),
            ("https://192.168.1.1/", [false, true, true]),
            ("https://172.31.0.1/", [false, true, true]),
            ("https://100.64.0.1/", [false, true, true]),
            ("https://[fd12::1]/", [false, true, true]),
            ("https://[::ffff:10.0.0.2]/", [false, true, true]),
            ("https://[64:ff9b::a00:2]/", [false, true, true]),
            ("https://localhost/", [false, false, true]),
            ("https://0x7f.1/", [false, false, true]),
            ("https://0.0.0.0/", [false, false, true]),
            ("http://[::1]:9/", [false, false, true]),
            ("https://169.254.169.254/", [false, false, false]),
            ("https://[::ffff:169.254.169.254]/", [false, false, false]),
            ("https://[fd00:ec2::254]/", [false, false, false]),
            ("https://[fe80::1]/", [false, false, false]),
        ] {
            for (target, expected) in [PUBLIC, PRIVATE, LOCAL].into_iter().zip(from) {
                assert_eq!(admits(target, address).await, expected, "{target} to {address}");
            }
        }
    }

    #[tokio::test]
    async fn only_https_leaves_the_machine() {
        for address in [
            "http://198.51.100.7/",
            "file:///etc/passwd",
            "javascript:alert(1)",
            "ws://127.0.0.1/",
            "https://user:password@198.51.100.7/",
        ] {
            assert!(!admits(LOCAL, address).await, "{address}");
        }
    }
}
