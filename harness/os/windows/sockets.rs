//! The TCP addresses at which this machine listens.

use std::{net::SocketAddr, slice};

use windows_sys::Win32::{
    Foundation::{ERROR_INSUFFICIENT_BUFFER, NO_ERROR},
    NetworkManagement::IpHelper::{
        GetExtendedTcpTable, MIB_TCP6ROW_OWNER_PID, MIB_TCPROW_OWNER_PID, TCP_TABLE_OWNER_PID_LISTENER,
    },
    Networking::WinSock::{AF_INET, AF_INET6},
};

/// Those of the given processes, or else of all.
pub fn listening_addresses(processes: Option<&[u32]>) -> Vec<SocketAddr> {
    // SAFETY: each family's table has rows of that type.
    let (ipv4, ipv6) =
        unsafe { (table::<MIB_TCPROW_OWNER_PID>(AF_INET), table::<MIB_TCP6ROW_OWNER_PID>(AF_INET6)) };
    let is_wanted = |owner: u32| processes.is_none_or(|ids| ids.contains(&owner));
    let port = |stored: u32| u16::from_be(stored as u16);
    let mut addresses = Vec::new();
    for row in ipv4.iter().filter(|row| is_wanted(row.dwOwningPid)) {
        addresses.push((row.dwLocalAddr.to_ne_bytes(), port(row.dwLocalPort)).into());
    }
    for row in ipv6.iter().filter(|row| is_wanted(row.dwOwningPid)) {
        addresses.push((row.ucLocalAddr, port(row.dwLocalPort)).into());
    }
    addresses
}

/// # Safety
/// `Row` must be the row of that family's table of listeners and their owners.
unsafe fn table<Row: Copy>(family: u16) -> Vec<Row> {
    // The number of rows, and then the rows.
    let mut words = vec![0_u32; 4 << 10];
    loop {
        let (start, mut size) = (words.as_mut_ptr().cast(), size_of_val(&words[..]) as u32);
        // SAFETY: the call writes at most `size` bytes.
        match unsafe {
            GetExtendedTcpTable(start, &mut size, 0, family.into(), TCP_TABLE_OWNER_PID_LISTENER, 0)
        } {
            // SAFETY: it has written that many rows, which are aligned as words are.
            NO_ERROR => {
                return unsafe { slice::from_raw_parts(words[1..].as_ptr().cast(), words[0] as usize) }
                    .to_vec();
            }
            ERROR_INSUFFICIENT_BUFFER => words.resize(size as usize, 0),
            _ => return Vec::new(),
        }
    }
}
