//! What Linux tells of this machine in /proc. Other systems tell nothing.

use std::fs;
use std::net::SocketAddr;
use std::path::PathBuf;

use procfs_core::net::{TcpNetEntries, TcpNetEntry, TcpState};
use procfs_core::process::Stat;
use procfs_core::{ExplicitSystemInfo, FromRead, FromReadSI, KernelStats, Meminfo, VmStat};

/// Only the byte order matters, since nothing here converts ticks or pages.
const SYSTEM: ExplicitSystemInfo = ExplicitSystemInfo {
    boot_time_secs: 0,
    ticks_per_second: 100,
    page_size: 4096,
    is_little_endian: cfg!(target_endian = "little"),
};

/// All processors' time since boot.
#[derive(Clone, Copy)]
pub struct Ticks {
    idle: u64,
    all: u64,
}

impl Ticks {
    pub fn read() -> Option<Self> {
        let time = KernelStats::from_file("/proc/stat", &SYSTEM).ok()?.total;
        let idle = time.idle + time.iowait.unwrap_or(0);
        let taken: u64 = [time.irq, time.softirq, time.steal].into_iter().flatten().sum();
        Some(Self { idle, all: idle + taken + time.user + time.nice + time.system })
    }

    pub fn idle_percent(self, earlier: Self) -> Option<u64> {
        (self.idle.checked_sub(earlier.idle)? * 100).checked_div(self.all.checked_sub(earlier.all)?)
    }
}

/// The processor time of this process and of its children that have ended.
pub fn used_ticks() -> Option<u64> {
    let stat = Stat::from_file("/proc/self/stat").ok()?;
    (stat.utime + stat.stime).checked_add_signed(stat.cutime + stat.cstime)
}

/// What the machine has free, or a container's limit leaves if that is less.
pub fn free_memory_kib() -> Option<u64> {
    let cgroup = |file: &str, key: &str| -> Option<u64> {
        let text = fs::read_to_string(format!("/sys/fs/cgroup/{file}")).ok()?;
        text.lines().find_map(|line| line.strip_prefix(key))?.parse().ok()
    };
    let machine = Meminfo::from_file("/proc/meminfo").ok()?.mem_available?;
    let used = cgroup("memory.stat", "anon ").unwrap_or(0);
    let left = cgroup("memory.max", "").map(|limit| limit.saturating_sub(used));
    Some(left.map_or(machine, |left| left.min(machine)) >> 10)
}

/// How many processes the kernel has killed for want of memory.
pub fn out_of_memory_kills() -> Option<u64> {
    VmStat::from_file("/proc/vmstat").ok()?.0.remove("oom_kill")?.try_into().ok()
}

/// Where `process` listens for TCP, and where any process does on `port`.
pub fn listeners(process: u32, port: u16) -> Vec<SocketAddr> {
    let files = fs::read_dir(format!("/proc/{process}/fd")).into_iter().flatten().flatten();
    let open: Vec<_> = files.filter_map(|file| fs::read_link(file.path()).ok()).collect();
    let is_open = |inode| open.contains(&PathBuf::from(format!("socket:[{inode}]")));
    let listening = tcp_sockets().filter(|socket| socket.state == TcpState::Listen);
    let asked = listening.filter(|it| it.local_address.port() == port || is_open(it.inode));
    asked.map(|socket| socket.local_address).collect()
}

/// Whether a connection to `address` waits for the answer to its first packet.
pub fn is_being_dialled(address: SocketAddr) -> bool {
    let is_it =
        |to: SocketAddr| (to.ip().to_canonical(), to.port()) == (address.ip(), address.port());
    tcp_sockets().any(|socket| socket.state == TcpState::SynSent && is_it(socket.remote_address))
}

fn tcp_sockets() -> impl Iterator<Item = TcpNetEntry> {
    let tables =
        ["/proc/net/tcp", "/proc/net/tcp6"].map(|it| TcpNetEntries::from_file(it, &SYSTEM));
    tables.into_iter().flatten().flat_map(|table| table.0)
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use super::*;

    #[test]
    fn this_machines_counters_are_read() {
        assert!(Ticks::read().is_some_and(|ticks| ticks.idle < ticks.all));
        assert!(free_memory_kib().is_some() && used_ticks().is_some());
    }

    #[test]
    fn a_listener_is_found_by_its_port_or_its_process_and_a_connection_is_none() {
        let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        let address = listener.local_addr().unwrap();
        let connection = std::net::TcpStream::connect(address).unwrap();
        assert_eq!(listeners(0, address.port()), [address]);
        let own = listeners(std::process::id(), 0);
        assert!(own.contains(&address) && !own.contains(&connection.local_addr().unwrap()));
    }
}
