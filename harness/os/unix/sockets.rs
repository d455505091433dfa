//! The TCP addresses at which this machine listens.

use std::net::SocketAddr;

/// Those of the given processes, or else of all. On macOS, other users' processes cannot be seen.
#[cfg(not(target_os = "linux"))]
pub fn listening_addresses(processes: Option<&[u32]>) -> Vec<SocketAddr> {
    use listeners::{Protocol, SocketState};

    let sockets = listeners::get_all().unwrap_or_default().into_iter();
    sockets
        .filter(|it| it.protocol == Protocol::TCP && it.state == SocketState::Listen)
        .filter(|it| processes.is_none_or(|ids| ids.contains(&it.process.pid)))
        .map(|it| it.socket)
        .collect()
}

/// Those of the given processes, or else of all. The kernel's tables also show those of other users,
/// such as Docker's, which the `listeners` crate leaves out.
#[cfg(target_os = "linux")]
pub fn listening_addresses(processes: Option<&[u32]>) -> Vec<SocketAddr> {
    let inodes = processes.map(linux::socket_inodes);
    let tables =
        ["/proc/net/tcp", "/proc/net/tcp6"].map(|path| std::fs::read_to_string(path).unwrap_or_default());
    let listeners = tables.iter().flat_map(|table| table.lines()).filter_map(linux::listener);
    listeners
        .filter(|(_, inode)| inodes.as_ref().is_none_or(|inodes| inodes.contains(*inode)))
        .map(|(address, _)| address)
        .collect()
}

#[cfg(target_os = "linux")]
mod linux {
    use std::{
        collections::HashSet,
        fs,
        net::{IpAddr, SocketAddr},
    };

    const LISTENING: &str = "0A";

    pub fn socket_inodes(processes: &[u32]) -> HashSet<String> {
        let folders = processes.iter().filter_map(|id| fs::read_dir(format!("/proc/{id}/fd")).ok());
        let links = folders.flatten().filter_map(|entry| fs::read_link(entry.ok()?.path()).ok());
        links
            .filter_map(|link| Some(link.to_str()?.strip_prefix("socket:[")?.strip_suffix(']')?.to_owned()))
            .collect()
    }

    /// The address and the inode of a table's row, if that socket listens.
    pub fn listener(row: &str) -> Option<(SocketAddr, &str)> {
        let [_, local, _, LISTENING, _, _, _, _, _, inode, ..] =
            row.split_whitespace().collect::<Vec<_>>()[..]
        else {
            return None;
        };
        let (address, port) = local.split_once(':')?;
        // The address is printed as 32-bit words in the machine's byte order.
        let mut bytes = Vec::new();
        for start in (0..address.len()).step_by(8) {
            bytes.extend(u32::from_str_radix(address.get(start..start + 8)?, 16).ok()?.to_ne_bytes());
        }
        let address: IpAddr = match <[u8; 4]>::try_from(&bytes[..]) {
            Ok(octets) => octets.into(),
            Err(_) => <[u8; 16]>::try_from(bytes).ok()?.into(),
        };
        Some(((address, u16::from_str_radix(port, 16).ok()?).into(), inode))
    }

    #[test]
    #[cfg(target_endian = "little")]
    fn each_form_of_address_is_read() {
        for (start, expected) in [
            ("0100007F:0001 00000000:0000 0A", Some("127.0.0.1:1")),
            ("0500000A:0001 0600000A:1234 01", None),
            ("00000000000000000000000001000000:0010 0:0 0A", Some("[::1]:16")),
            ("0000000000000000FFFF00000100007F:0003 0:0 0A", Some("[::ffff:127.0.0.1]:3")),
        ] {
            let row = format!("0: {start} 0:0 0:0 0 0 0 4711 1");
            assert_eq!(listener(&row), expected.map(|address| (address.parse().unwrap(), "4711")));
        }
    }
}
