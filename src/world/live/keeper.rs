//! Moves the virtual clock of one scenario.
//!
//! While anything is busy, time follows the clients' processor time, which load does not stretch.
//! Once the harness and every thread of every client are idle, and no bytes are under way, it
//! jumps to the next deadline.

use std::cell::RefCell;
use std::pin::pin;
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::task::{Context, Poll, Wake, Waker};
use std::time::Duration;

use tokio::time::Instant;

use super::in_flight::InFlight;
use super::workload::{self, Workload};
use crate::client::{Conversation, Process};
use crate::history::{Kind, Recorder, Timing};
use crate::host::EnvError;
use crate::host::clock::{Activity, VirtualClock};
use crate::names::Name;
use crate::net::{Clock, VirtualTime};

/// The most processor time that one look counts, so that a starved keeper is not outrun.
const LONGEST_STEP: Duration = Duration::from_millis(10);
/// A process spins once it has used this much more than its work explains, with no idle moment.
const SPIN: Duration = Duration::from_secs(1);
/// A client's timer may be as late as the harness has been idle, up to this, so that one jump serves
/// many. Otherwise a client that polls every few milliseconds would leave nothing to skip.
const TIMER_SLACK: Duration = Duration::from_millis(100);
/// On the wall: how soon to look again, for a thread that blocks without ringing the bell.
const FIRST_NAP: Duration = Duration::from_micros(60);
const LONGEST_NAP: Duration = Duration::from_millis(2);

pub struct Keeper {
    pub dial: VirtualClock,
    pub in_flight: InFlight,
    /// The harness's own timers, which count milliseconds from `zero`.
    timers: Rc<VirtualTime>,
    zero: Duration,
    recorder: Recorder,
    workload: RefCell<Workload>,
    wards: RefCell<Vec<Ward>>,
}

struct Ward {
    process: Rc<Process>,
    /// None while it boots or cleans up, which is no spin.
    name: Option<Name>,
    used: Duration,
    /// Since the world was last idle.
    burnt: Duration,
    explained: Duration,
    awake_since: Instant,
    spins: bool,
    has_spun: bool,
}

/// Notes that the harness has something to do.
struct Alarm(AtomicBool);

impl Wake for Alarm {
    fn wake(self: Arc<Self>) {
        self.0.store(true, SeqCst);
    }
}

impl Keeper {
    pub fn new(dial: VirtualClock, in_flight: InFlight, recorder: Recorder) -> Self {
        let zero = Duration::from_millis(dial.now().as_millis() as u64);
        let (timers, workload) = (VirtualTime::new(1), Workload::without_requests().into());
        Self { dial, in_flight, timers, zero, recorder, workload, wards: RefCell::default() }
    }

    pub fn clock(&self) -> Clock {
        Clock::simulated(self.zero, self.timers.clone())
    }

    /// From now on time waits for `process`, and its threads are woken when they are due.
    pub fn watch(&self, process: &Rc<Process>, name: Option<Name>) {
        self.ignore(process);
        self.wards.borrow_mut().push(Ward {
            used: process.threads().map(|it| it.processor_time()).unwrap_or_default(),
            process: process.clone(),
            name,
            burnt: Duration::ZERO,
            explained: Duration::ZERO,
            awake_since: Instant::now(),
            spins: false,
            has_spun: false,
        });
    }

    pub fn ignore(&self, process: &Rc<Process>) {
        self.wards.borrow_mut().retain(|ward| !Rc::ptr_eq(&ward.process, process));
    }

    /// Waits for a hello. The process then lies idle, so it is ignored until it is watched again.
    pub async fn greet(&self, process: &Rc<Process>) -> Result<Conversation, EnvError> {
        self.watch(process, None);
        let greeting = process.greet().await;
        self.ignore(process);
        greeting.map(|(conversation, _)| conversation)
    }

    /// Runs `world`, which holds all of the harness's tasks, and keeps the time meanwhile.
    pub async fn keep<T>(&self, world: impl Future<Output = T>) -> T {
        let (mut world, alarm) = (pin!(world), Arc::new(Alarm(AtomicBool::new(true))));
        let (waker, mut nap) = (Waker::from(alarm.clone()), FIRST_NAP);
        let mut active_at = self.dial.now();
        loop {
            self.wake_own_timers();
            if alarm.0.swap(false, SeqCst) {
                active_at = self.dial.now();
                if let Poll::Ready(output) = world.as_mut().poll(&mut Context::from_waker(&waker)) {
                    return output;
                }
            }
            let (have_arrived, bell) = (self.in_flight.flush(), self.dial.bell());
            // Each yield lets the runtime look at its sockets. The first saves a look at the clients,
            // and the second finds what one of them sent before it fell asleep.
            tokio::task::yield_now().await;
            let are_idle =
                self.look(have_arrived && !alarm.0.load(SeqCst)) && self.dial.bell() == bell;
            if are_idle {
                tokio::task::yield_now().await;
            }
            if are_idle
                && !alarm.0.load(SeqCst)
                && let Some(next) = self.next_deadline(active_at)
            {
                self.jump(next);
                nap = FIRST_NAP;
            }
            self.wake_clients();
            self.wake_own_timers();
            if alarm.0.load(SeqCst) {
                nap = FIRST_NAP;
            } else {
                self.dial.wait_for_bell(bell, nap);
                nap = LONGEST_NAP.min(nap * 2);
            }
        }
    }

    fn wake_own_timers(&self) {
        let now_ms = (self.dial.now() - self.zero).as_millis() as u64;
        self.timers.begin_turn(0, now_ms);
        while self.timers.advance(now_ms + 1) {}
    }

    fn wake_clients(&self) {
        let now = self.dial.now();
        for ward in self.wards.borrow().iter().filter(|ward| !ward.process.is_paused()) {
            ward.process.threads().inspect(|threads| threads.wake_due(now));
        }
    }

    fn next_deadline(&self, active_at: Duration) -> Option<Duration> {
        let own = self.timers.next_deadline_ms(0).map(|ms| self.zero + Duration::from_millis(ms));
        let wards = self.wards.borrow();
        let running = wards.iter().map(|ward| &ward.process).filter(|it| !it.is_paused());
        let first = running.filter_map(|process| process.threads()?.next_deadline()).min();
        let slack = TIMER_SLACK.min(self.dial.now().saturating_sub(active_at));
        let late = first.map(|due| due + slack);
        late.into_iter().chain(own).min()
    }

    fn jump(&self, to: Duration) {
        self.dial.advance_to(to);
        let now = Instant::now();
        for ward in self.wards.borrow_mut().iter_mut() {
            (ward.burnt, ward.explained) = (Duration::ZERO, Duration::ZERO);
            (ward.awake_since, ward.spins) = (now, false);
        }
    }

    /// Moves the time by what the clients have used, and says whether they and the harness are idle.
    fn look(&self, is_harness_idle: bool) -> bool {
        let mut wards = self.wards.borrow_mut();
        wards.retain(|ward| ward.process.threads().is_some());
        let step = wards.iter_mut().map(Ward::take_step).sum();
        let are_idle = is_harness_idle
            && wards.iter().all(Ward::is_idle)
            && wards.iter().all(Ward::has_rested);
        let work = self.workload.borrow_mut().read(&self.recorder.history().events);
        for ward in wards.iter_mut() {
            let given = ward.name.as_ref().and_then(|name| work.get(name)).copied();
            ward.explained += given.unwrap_or_default() + workload::of_timers(step);
            ward.judge_spin(&self.recorder);
        }
        if !are_idle {
            self.dial.advance_to(self.dial.now() + step);
        }
        are_idle
    }
}

impl Ward {
    /// The time that passes for the processor time that it has used since the last look.
    fn take_step(&mut self) -> Duration {
        let used = self.process.threads().map_or(self.used, |threads| threads.processor_time());
        let added = used.saturating_sub(std::mem::replace(&mut self.used, used));
        self.burnt += added;
        added.min(LONGEST_STEP) * if self.spins { Timing::HASTE } else { 1 }
    }

    /// One that was told to stop is busy until it has.
    fn is_idle(&self) -> bool {
        let wanted = if self.process.is_paused() { Activity::Stopped } else { Activity::Asleep };
        self.process.threads().is_some_and(|mut threads| threads.activity() == wanted)
    }

    fn has_rested(&self) -> bool {
        self.process.threads().is_some_and(|threads| threads.processor_time() == self.used)
    }

    fn judge_spin(&mut self, recorder: &Recorder) {
        self.spins |= self.name.is_some() && self.burnt > self.explained + SPIN;
        if let Some(process) = self.name.clone().filter(|_| self.spins && !self.has_spun) {
            self.has_spun = true;
            let wall_ms = self.awake_since.elapsed().as_millis() as u64;
            recorder.record(Kind::Spinning {
                process,
                wall_ms,
                cpu_ms: self.burnt.as_millis() as u64,
            });
        }
    }
}
