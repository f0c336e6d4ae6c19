//! Asks Linux where a process listens.

use std::collections::BTreeSet;
use std::fs;
use std::net::{IpAddr, SocketAddr};

use crate::host::EnvError;

const LISTENING: &str = "0A";

/// Fails unless something listens on `port`, and neither it nor `process` listens beyond loopback.
pub fn verify_loopback(process: u32, port: u16) -> Result<(), EnvError> {
    let files = fs::read_dir(format!("/proc/{process}/fd")).into_iter().flatten().flatten();
    let open: BTreeSet<_> = files.filter_map(|file| fs::read_link(file.path()).ok()).collect();
    let tables =
        ["tcp", "tcp6"].map(|it| fs::read_to_string(format!("/proc/net/{it}")).unwrap_or_default());
    let ours = |(address, inode): &(SocketAddr, &str)| {
        address.port() == port || open.contains(std::path::Path::new(&format!("socket:[{inode}]")))
    };
    let listeners: Vec<_> =
        tables.iter().flat_map(|it| it.lines()).filter_map(listener).filter(ours).collect();
    if let Some((address, _)) = listeners.iter().find(|it| !it.0.ip().to_canonical().is_loopback())
    {
        return Err(EnvError::new(format!(
            "it listens on {address}, where other machines could control it"
        ))
        .advise(
            "use a version and a JDK that docs/brokers.md lists, or --broker container:IMAGE",
        ));
    }
    match listeners.is_empty() {
        true => Err(EnvError::new("/proc/net/tcp does not show that it listens on loopback alone")),
        false => Ok(()),
    }
}

/// The address and inode in one row of the kernel's table, if that socket listens.
fn listener(row: &str) -> Option<(SocketAddr, &str)> {
    let columns: Vec<_> = row.split_whitespace().collect();
    let [_, local, _, LISTENING, _, _, _, _, _, inode, ..] = columns[..] else { return None };
    let (ip, port) = local.split_once(':')?;
    // The address is printed as 32-bit words in this machine's byte order.
    let word = |at| u32::from_str_radix(ip.get(at..at + 8)?, 16).ok().map(u32::to_ne_bytes);
    let bytes = (0..ip.len()).step_by(8).map(word).collect::<Option<Vec<_>>>()?.concat();
    let ip = match <[u8; 4]>::try_from(&bytes[..]) {
        Ok(four) => IpAddr::from(four),
        Err(_) => IpAddr::from(<[u8; 16]>::try_from(&bytes[..]).ok()?),
    };
    Some(((ip, u16::from_str_radix(port, 16).ok()?).into(), inode))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    #[cfg(target_endian = "little")]
    fn rows_of_both_tables_are_read() {
        let row =
            |local: &str, state| format!(" 0: {local} 00000000:0000 {state} 0:0 0:0 0 0 0 77 1");
        let read = |local, state| listener(&row(local, state)).map(|it| it.0.to_string());
        assert_eq!(read("0100007F:2694", "0A").unwrap(), "127.0.0.1:9876");
        assert_eq!(read("00000000:2694", "0A").unwrap(), "0.0.0.0:9876");
        assert_eq!(read("00000000000000000000000001000000:2694", "0A").unwrap(), "[::1]:9876");
        assert_eq!(read("0100007F:2694", "01"), None);
    }

    #[test]
    fn a_listener_on_loopback_passes_and_none_at_all_does_not() {
        let socket = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        assert_eq!(
            verify_loopback(std::process::id(), socket.local_addr().unwrap().port()),
            Ok(())
        );
        assert!(verify_loopback(0, 0).is_err());
    }
}
