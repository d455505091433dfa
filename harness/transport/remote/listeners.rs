//! Who listens where on this machine, from Linux's socket tables. Elsewhere nobody is found.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};

use crate::os::Process;

const LISTENING: &str = "0A";

/// `None` when no listener is on record, as on a system without the tables.
pub(super) fn beyond_loopback(port: u16) -> Option<bool> {
    any_beyond_loopback(&read_tables(), port)
}

pub fn ports_of(process: &Process) -> Vec<u16> {
    let mut ports: Vec<u16> = of_process(process).iter().map(SocketAddr::port).collect();
    ports.sort_unstable();
    ports.dedup();
    ports
}

/// The loopback addresses at which `process` or one of its group takes connections.
pub(super) fn of_process(process: &Process) -> Vec<SocketAddr> {
    let (sockets, table) = (process.socket_inodes(), read_tables());
    let is_own = |row: &&str| row.split_whitespace().nth(9).is_some_and(|inode| sockets.contains(inode));
    let has_ipv4_listener =
        |port| table.lines().filter_map(listener).any(|(address, bound)| address.is_ipv4() && bound == port);
    let mut addresses = Vec::new();
    for (address, port) in table.lines().filter(is_own).filter_map(listener) {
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

fn read_tables() -> String {
    ["/proc/net/tcp", "/proc/net/tcp6"].map(|path| std::fs::read_to_string(path).unwrap_or_default()).concat()
}

fn any_beyond_loopback(table: &str, port: u16) -> Option<bool> {
    let addresses = table.lines().filter_map(listener).filter(|(_, bound)| *bound == port);
    addresses.map(|(address, _)| !address.to_canonical().is_loopback()).max()
}

fn listener(row: &str) -> Option<(IpAddr, u16)> {
    let [_, local, _, LISTENING, ..] = row.split_whitespace().collect::<Vec<_>>()[..] else { return None };
    let (address, port) = local.split_once(':')?;
    // The address is printed as 32-bit words in the machine's byte order.
    let mut bytes = Vec::new();
    for start in (0..address.len()).step_by(8) {
        bytes.extend(u32::from_str_radix(address.get(start..start + 8)?, 16).ok()?.to_ne_bytes());
    }
    let address = match <[u8; 4]>::try_from(&bytes[..]) {
        Ok(octets) => octets.into(),
        Err(_) => <[u8; 16]>::try_from(bytes).ok()?.into(),
    };
    Some((address, u16::from_str_radix(port, 16).ok()?))
}

#[cfg(all(test, target_endian = "little"))]
mod tests {
    use super::any_beyond_loopback;

    #[test]
    fn only_listeners_on_the_port_count() {
        let table = "  sl  local_address rem_address   st tx_queue
            0: 0100007F:0001 00000000:0000 0A 0
            1: 00000000:0002 00000000:0000 0A 0
            2: 0500000A:0001 0600000A:1234 01 0
            3: 00000000000000000000000001000000:0003 00000000000000000000000000000000:0000 0A 0
            4: 0000000000000000FFFF00000100007F:0003 00000000000000000000000000000000:0000 0A 0
            5: 0100007F:0004 00000000:0000 0A 0
            6: 00000000000000000000000000000000:0004 00000000000000000000000000000000:0000 0A 0";
        let found = [1, 2, 3, 4, 5].map(|port| any_beyond_loopback(table, port));
        assert_eq!(found, [Some(false), Some(true), Some(false), Some(true), None]);
    }
}
