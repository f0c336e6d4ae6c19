//! Asks Linux where a process listens.

use crate::host::{EnvError, kernel};

/// Fails unless something listens on `port`, and neither it nor `process` listens beyond loopback.
pub fn verify_loopback(process: u32, port: u16) -> Result<(), EnvError> {
    let listeners = kernel::listeners(process, port);
    if let Some(address) = listeners.iter().find(|it| !it.ip().to_canonical().is_loopback()) {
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

#[cfg(test)]
mod tests {
    use super::*;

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
