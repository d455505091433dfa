//! Where a server on this machine takes connections.

use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};

use crate::os::{Process, listening_addresses};

/// `None` when no listener is on record, as when it is another user's on macOS.
pub(super) fn beyond_loopback(port: u16) -> Option<bool> {
    any_beyond_loopback(&listening_addresses(None), port)
}

fn any_beyond_loopback(addresses: &[SocketAddr], port: u16) -> Option<bool> {
    let on_port = addresses.iter().filter(|address| address.port() == port);
    on_port.map(|address| !address.ip().to_canonical().is_loopback()).max()
}

pub fn ports_of(process: &Process) -> Vec<u16> {
    let mut ports: Vec<u16> = of_process(process).iter().map(SocketAddr::port).collect();
    ports.sort_unstable();
    ports.dedup();
    ports
}

/// The loopback addresses at which `process` or one of its group takes connections.
pub(super) fn of_process(process: &Process) -> Vec<SocketAddr> {
    let has_ipv4_listener =
        |port| listening_addresses(None).iter().any(|address| address.is_ipv4() && address.port() == port);
    let mut addresses = Vec::new();
    for own in listening_addresses(Some(&process.members())) {
        let (address, port) = (own.ip(), own.port());
        if address.to_canonical().is_loopback() {
            addresses.push((address.to_canonical(), port).into());
        } else if address == Ipv4Addr::UNSPECIFIED {
            addresses.push((Ipv4Addr::LOCALHOST, port).into());
        } else if address == Ipv6Addr::UNSPECIFIED {
            // It usually takes IPv4 too, unless another socket does.
            if !has_ipv4_listener(port) {
                addresses.push((Ipv4Addr::LOCALHOST, port).into());
            }
            addresses.push((Ipv6Addr::LOCALHOST, port).into());
        }
    }
    addresses
}

#[cfg(test)]
mod tests {
    use std::net::{TcpListener, TcpStream};

    use super::*;

    #[test]
    fn a_listener_is_found_and_a_connection_is_not() {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let connection = TcpStream::connect(listener.local_addr().unwrap()).unwrap();
        let found = listening_addresses(None);
        assert!(found.contains(&listener.local_addr().unwrap()), "{found:?}");
        assert!(!found.contains(&connection.local_addr().unwrap()));
    }

    #[test]
    fn a_listener_is_found_under_its_own_process() {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let is_under = |id| listening_addresses(Some(&[id])).contains(&listener.local_addr().unwrap());
        assert!(is_under(std::process::id()) && !is_under(1));
    }

    #[test]
    fn only_listeners_on_the_port_count() {
        let addresses =
            ["127.0.0.1:1", "0.0.0.0:2", "[::1]:3", "[::ffff:127.0.0.1]:3", "127.0.0.1:4", "[::]:4"];
        let addresses = addresses.map(|address| address.parse().unwrap());
        let found = [1, 2, 3, 4, 5].map(|port| any_beyond_loopback(&addresses, port));
        assert_eq!(found, [Some(false), Some(true), Some(false), Some(true), None]);
    }
}
