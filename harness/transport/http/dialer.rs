//! Opens sockets to one origin: directly or through a proxy, plain or with TLS.

use std::{
    io::{self, ErrorKind},
    net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, UdpSocket},
    sync::Mutex,
    time::Duration,
};

use hyper_util::client::proxy::matcher::Matcher;
use tokio::{
    net::{TcpStream, lookup_host},
    time::timeout,
};
use url::{Host, Url};

use super::{Failure, Response, Socket, Trust, request::RenderedRequest};
use crate::{
    os::{Shortage, lock},
    spec::wire::Headers,
    transport::ConnectError,
};

/// The wait for one of a host's addresses, while there are others to try.
const ADDRESS_TIMEOUT: Duration = Duration::from_secs(3);

pub struct Dialer {
    origin: Url,
    trust: Trust,
    proxy: Option<Proxy>,
    pinned: Option<Vec<SocketAddr>>,
    /// The address that last took a connection. It is tried first, since Windows takes 2 s to refuse one.
    reached: Mutex<Option<SocketAddr>>,
}

struct Proxy {
    url: Url,
    headers: Headers,
    /// Whether to ask for a tunnel, or to let it forward each request.
    tunnels: bool,
}

impl Dialer {
    pub fn direct(origin: &Url, trust: Trust) -> Self {
        Self { origin: origin.clone(), trust, proxy: None, pinned: None, reached: Mutex::default() }
    }

    /// Dials only `addresses`, which have been checked: a second lookup might give others.
    pub fn pinned_to(self, addresses: Vec<SocketAddr>) -> Self {
        Self { pinned: Some(addresses), ..self }
    }

    /// Goes through the proxy that `proxies` names for the origin, if any.
    pub fn through(mut self, proxies: &Matcher, for_websocket: bool) -> Result<Self, ConnectError> {
        if is_loopback(&self.origin) {
            return Ok(self);
        }
        let destination = self.origin.origin().ascii_serialization().parse().ok();
        let intercept = destination.and_then(|destination| proxies.intercept(&destination));
        let Some(intercept) = intercept else { return Ok(self) };
        let url = Url::parse(&intercept.uri().to_string()).ok();
        let url = url.filter(|url| matches!(url.scheme(), "http" | "https")).ok_or_else(|| {
            ConnectError::new(
                "the proxy that the environment names is not an http:// or https:// proxy",
                "Name an HTTP proxy in HTTPS_PROXY or HTTP_PROXY, or add the server's host to NO_PROXY.",
            )
        })?;
        let mut headers = Headers::default();
        if let Some(credentials) = intercept.basic_auth() {
            headers.set("Proxy-Authorization", String::from_utf8_lossy(credentials.as_bytes()));
        }
        self.proxy = Some(Proxy { url, headers, tunnels: for_websocket || self.origin.scheme() == "https" });
        Ok(self)
    }

    /// The headers for a proxy that forwards each request, if there is one.
    pub(super) fn forwarding_headers(&self) -> Option<&Headers> {
        self.proxy.as_ref().filter(|proxy| !proxy.tunnels).map(|proxy| &proxy.headers)
    }

    /// Whether anything accepts connections at the origin's port.
    pub async fn port_is_open(&self) -> bool {
        matches!(timeout(ADDRESS_TIMEOUT, self.connect(&self.origin)).await, Ok(Ok(_)))
    }

    pub async fn dial(&self) -> Result<Socket, Failure> {
        let socket = match (&self.proxy, &self.pinned) {
            (None, None) => self.connect(&self.origin).await?,
            (None, Some(addresses)) => self.connect_to(addresses.clone()).await?,
            (Some(proxy), _) => self.reach(proxy).await?,
        };
        self.secure(&self.origin, socket).await
    }

    async fn connect(&self, url: &Url) -> Result<Socket, Failure> {
        self.connect_to(resolve(url).await?).await
    }

    async fn connect_to(&self, mut addresses: Vec<SocketAddr>) -> Result<Socket, Failure> {
        let reached = *lock(&self.reached);
        addresses.sort_by_key(|address| Some(*address) != reached);
        let (socket, address) = connect_to_first(&addresses).await?;
        *lock(&self.reached) = Some(address);
        Ok(socket)
    }

    async fn secure(&self, url: &Url, socket: Socket) -> Result<Socket, Failure> {
        if url.scheme() == "https" { self.trust.secure(bare_host(url), socket).await } else { Ok(socket) }
    }

    async fn reach(&self, proxy: &Proxy) -> Result<Socket, Failure> {
        let failed = |cause: String| Failure::Proxy { proxy: host_and_port(&proxy.url), cause };
        let socket = async { self.secure(&proxy.url, self.connect(&proxy.url).await?).await };
        let socket = socket.await.map_err(|failure| failed(failure.to_string()))?;
        if !proxy.tunnels {
            return Ok(socket);
        }
        let request = RenderedRequest::tunnel(&host_and_port(&self.origin), &proxy.headers);
        let response = Response::to(request, socket).await;
        let response = response.map_err(|failure| failed(failure.to_string()))?;
        match response.status {
            200..300 => Ok(response.into_socket().await?.0),
            status => Err(failed(format!("it answered CONNECT with status {status}"))),
        }
    }
}

/// Whether `url` names this machine without the help of DNS.
pub fn is_loopback(url: &Url) -> bool {
    let is_local = |address: IpAddr| address.to_canonical().is_loopback() || address.is_unspecified();
    match url.host() {
        Some(Host::Ipv4(address)) => is_local(address.into()),
        Some(Host::Ipv6(address)) => is_local(address.into()),
        Some(Host::Domain(name)) => is_localhost(name),
        None => false,
    }
}

fn is_localhost(name: &str) -> bool {
    name.trim_end_matches('.').rsplit('.').next() == Some("localhost")
}

fn bare_host(url: &Url) -> &str {
    url.host_str().unwrap_or_default().trim_matches(['[', ']'])
}

fn host_and_port(url: &Url) -> String {
    format!("{}:{}", url.host_str().unwrap_or_default(), url.port_or_known_default().unwrap_or_default())
}

pub async fn resolve(url: &Url) -> Result<Vec<SocketAddr>, Failure> {
    let (host, port) = (bare_host(url), url.port_or_known_default().unwrap_or_default());
    if is_localhost(host) {
        // What counts as loopback must be loopback, whatever a resolver says.
        return Ok(vec![(Ipv4Addr::LOCALHOST, port).into(), (Ipv6Addr::LOCALHOST, port).into()]);
    }
    let addresses = lookup_host((host, port)).await.inspect_err(Shortage::note);
    Ok(addresses.map_err(|_| Failure::UnknownHost)?.collect())
}

async fn connect_to_first(addresses: &[SocketAddr]) -> Result<(Socket, SocketAddr), Failure> {
    let mut failure = Failure::UnknownHost;
    let mut shortage = None;
    for (index, address) in addresses.iter().enumerate() {
        let patience = if index + 1 < addresses.len() { ADDRESS_TIMEOUT } else { Duration::MAX };
        let outcome = timeout(patience, TcpStream::connect(address)).await;
        if let Ok(Err(error)) = &outcome {
            shortage = shortage.or(shortage_behind(error, address));
        }
        match outcome {
            // Dialling a closed local port can connect a socket to itself.
            Ok(Ok(stream)) if stream.local_addr().ok() == Some(*address) => failure = Failure::Refused,
            Ok(Ok(stream)) => {
                stream.set_nodelay(true)?;
                return Ok((Box::new(stream), *address));
            }
            Ok(Err(error)) if error.kind() == ErrorKind::ConnectionRefused => failure = Failure::Refused,
            Ok(Err(error)) if !matches!(failure, Failure::Refused) => failure = error.into(),
            _ => {}
        }
    }
    if let Some(shortage) = shortage {
        shortage.record();
    }
    Err(failure)
}

fn shortage_behind(error: &io::Error, address: &SocketAddr) -> Option<Shortage> {
    if cfg!(windows) && error.kind() == ErrorKind::AddrInUse {
        return Some(Shortage::Ports);
    }
    if error.kind() != ErrorKind::AddrNotAvailable {
        return Shortage::behind(error);
    }
    // A machine without IPv6 gives the same error for every IPv6 address.
    let can_dial = address.is_ipv4() || UdpSocket::bind((Ipv6Addr::LOCALHOST, 0)).is_ok();
    can_dial.then_some(Shortage::Ports)
}

#[cfg(test)]
mod tests {
    use tokio::net::TcpSocket;

    use super::*;

    #[tokio::test]
    async fn the_address_that_was_reached_is_tried_first_from_then_on() {
        let [first, second] = [(); 2].map(|()| {
            let socket = TcpSocket::new_v4().unwrap();
            socket.bind((Ipv4Addr::LOCALHOST, 0).into()).unwrap();
            socket
        });
        let addresses = vec![first.local_addr().unwrap(), second.local_addr().unwrap()];
        let origin = Url::parse("http://localhost").unwrap();
        let dialer = Dialer::direct(&origin, Trust::new(None, false).unwrap()).pinned_to(addresses);

        let _second = second.listen(8).unwrap();
        assert!(dialer.dial().await.is_ok());
        let first = first.listen(8).unwrap().into_std().unwrap();
        let _connection = dialer.dial().await.unwrap();
        assert!(first.accept().is_err());
    }
}
