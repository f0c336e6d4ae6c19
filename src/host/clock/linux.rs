//! What the clocks need of Linux. This is all of hotfire's unsafe code.

#![expect(unsafe_code, reason = "shared memory, and system calls that have no safe wrapper here")]

use std::fs::File;
use std::io::{self, Write};
use std::ops::Deref;
use std::os::fd::{AsRawFd, RawFd};
use std::ptr::{self, NonNull};
use std::sync::atomic::AtomicU32;
use std::time::Duration;

use rustix::fs::{MemfdFlags, SealFlags, fcntl_add_seals, memfd_create};

use super::pages::{Board, Slots};

/// A file that lives in memory, and so leaves nothing behind.
pub struct Memory(File);

impl Memory {
    fn new() -> io::Result<Self> {
        Ok(Self(memfd_create("hotfire", MemfdFlags::CLOEXEC | MemfdFlags::ALLOW_SEALING)?.into()))
    }

    /// Where other processes of this user open it.
    pub fn path(&self) -> String {
        format!("/proc/{}/fd/{}", std::process::id(), self.0.as_raw_fd())
    }
}

pub fn shim() -> io::Result<Memory> {
    let mut shim = Memory::new()?;
    shim.0.write_all(include_bytes!(concat!(env!("OUT_DIR"), "/shim.so"))).map(|()| shim)
}

/// # Safety
///
/// The type holds nothing but atomic integers, so any bytes are valid, and may change at any time.
pub unsafe trait Atomics {}

// SAFETY: see their declarations.
unsafe impl Atomics for Board {}
unsafe impl Atomics for Slots {}

/// A `T` that starts as zeroes, and that other processes can map.
pub struct Shared<T: Atomics> {
    memory: Memory,
    mapping: NonNull<T>,
}

// SAFETY: it only lends atomics.
unsafe impl<T: Atomics> Send for Shared<T> {}

impl<T: Atomics> Shared<T> {
    pub fn new() -> io::Result<Self> {
        let (memory, size) = (Memory::new()?, size_of::<T>());
        memory.0.set_len(size as u64)?;
        fcntl_add_seals(&memory.0, SealFlags::SHRINK)?;
        let access = libc::PROT_READ | libc::PROT_WRITE;
        let file = memory.0.as_raw_fd();
        // SAFETY: the kernel chooses the place, so nothing is replaced.
        let place = unsafe { libc::mmap(ptr::null_mut(), size, access, libc::MAP_SHARED, file, 0) };
        let mapping = NonNull::new(place.cast())
            .filter(|_| place != libc::MAP_FAILED)
            .ok_or_else(io::Error::last_os_error)?;
        Ok(Self { memory, mapping })
    }

    pub fn path(&self) -> String {
        self.memory.path()
    }
}

impl<T: Atomics> Deref for Shared<T> {
    type Target = T;

    fn deref(&self) -> &T {
        // SAFETY: the mapping is aligned to a page, lasts as long as `self`, and cannot shrink.
        unsafe { self.mapping.as_ref() }
    }
}

impl<T: Atomics> Drop for Shared<T> {
    fn drop(&mut self) {
        // SAFETY: every reference into the mapping borrowed `self`.
        unsafe { libc::munmap(self.mapping.as_ptr().cast(), size_of::<T>()) };
    }
}

pub fn wait_while(word: &AtomicU32, value: u32, limit: Duration) {
    let limit = libc::timespec { tv_sec: limit.as_secs() as _, tv_nsec: limit.subsec_nanos() as _ };
    // SAFETY: the call only reads `word` and `limit`.
    unsafe {
        libc::syscall(libc::SYS_futex, word.as_ptr(), libc::FUTEX_WAIT, value, &raw const limit)
    };
}

pub fn wake(word: &AtomicU32) {
    // SAFETY: the call only takes the address of `word`.
    unsafe { libc::syscall(libc::SYS_futex, word.as_ptr(), libc::FUTEX_WAKE, 1) };
}

/// Ends a thread's wait in the kernel.
pub fn nudge(process: u32, thread: u32) {
    // SAFETY: the call takes no memory, and a process that does not expect SIGURG ignores it.
    unsafe { libc::syscall(libc::SYS_tgkill, process, thread, libc::SIGURG) };
}

/// Of all threads of a process, to the nanosecond.
pub fn processor_time(process: u32) -> Option<Duration> {
    // What `clock_getcpuclockid` returns, without its system call.
    let clock = (!process << 3 | 2) as libc::clockid_t;
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: the call writes only to `time`.
    let status = unsafe { libc::clock_gettime(clock, &raw mut time) };
    (status == 0).then(|| Duration::new(time.tv_sec as u64, time.tv_nsec as u32))
}

/// Sends the acknowledgement that a TCP socket is delaying, if there is one.
pub fn acknowledge_now(socket: RawFd) {
    let (on, size) = (1 as libc::c_int, size_of::<libc::c_int>() as libc::socklen_t);
    // SAFETY: the call only reads `on`.
    unsafe {
        libc::setsockopt(
            socket,
            libc::IPPROTO_TCP,
            libc::TCP_QUICKACK,
            (&raw const on).cast(),
            size,
        )
    };
}

pub fn unsent_bytes(socket: RawFd) -> usize {
    let mut bytes: libc::c_int = 0;
    // SAFETY: this request writes one integer.
    unsafe { libc::ioctl(socket, libc::SIOCOUTQNSD as _, &raw mut bytes) };
    bytes as usize
}
