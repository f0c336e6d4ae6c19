//! Takes the place of `linux.rs` on other systems, where every process keeps the wall's time.

use std::convert::Infallible;
use std::io;
use std::marker::PhantomData;
use std::ops::Deref;
use std::os::fd::RawFd;
use std::sync::atomic::AtomicU32;
use std::time::Duration;

pub type Memory = Shared<()>;

pub struct Shared<T>(Infallible, PhantomData<T>);

impl<T> Shared<T> {
    pub fn new() -> io::Result<Self> {
        Err(io::Error::other("it needs Linux"))
    }

    pub fn path(&self) -> String {
        match self.0 {}
    }
}

impl<T> Deref for Shared<T> {
    type Target = T;

    fn deref(&self) -> &T {
        match self.0 {}
    }
}

pub fn shim() -> io::Result<Memory> {
    Memory::new()
}

pub fn wait_while(_word: &AtomicU32, _value: u32, _limit: Duration) {}

pub fn wake(_word: &AtomicU32) {}

pub fn nudge(_process: u32, _thread: u32) {}

pub fn processor_time(_process: u32) -> Option<Duration> {
    None
}

pub fn acknowledge_now(_socket: RawFd) {}

pub fn unsent_bytes(_socket: RawFd) -> usize {
    0
}
