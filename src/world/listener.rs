//! The scripted listener: it records each call, and tells the client how and when the call ends.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::ops::Range;
use std::rc::Rc;
use std::time::Duration;

use tokio::sync::oneshot;

use super::Rulebook;
use super::session::Session;
use crate::driver_protocol::{Command, Message};
use crate::history::{CallId, Content, Delivered, Kind, Outcome, Returned};
use crate::names::{ID_PROPERTY, MessageId, Name};
use crate::scenario::{Action, Numbers, Release, Rule, Scenario, Settings};
use crate::tap::TapContext;

const REACTION_TO_INTERRUPT: Duration = Duration::from_millis(200);

pub struct Script {
    tap_context: Rc<TapContext>,
    rules: Vec<Rule>,
    /// What the rules' waits are relative to.
    settings: Settings,
    rulebook: RefCell<Rulebook>,
    running: RefCell<BTreeMap<CallId, Call>>,
    draining: Cell<bool>,
}

struct Call {
    session: Rc<Session>,
    consumer: Name,
    /// The driver's number for it.
    number: u64,
    messages: Vec<Option<MessageId>>,
    rule: Option<usize>,
    /// How it is going to end.
    action: Action,
    /// Dropping it stops the timer that ends the call.
    timer: Option<oneshot::Sender<()>>,
}

impl Script {
    pub fn new(tap_context: Rc<TapContext>, scenario: &Scenario, settings: Settings) -> Rc<Self> {
        Rc::new(Self {
            tap_context,
            rules: scenario.listener.clone(),
            rulebook: RefCell::new(Rulebook::new(scenario, &settings)),
            settings,
            running: RefCell::default(),
            draining: Cell::new(false),
        })
    }

    pub fn begin_call(
        self: &Rc<Self>,
        session: &Rc<Session>,
        consumer: Name,
        number: u64,
        messages: Vec<Message>,
    ) {
        let recorder = &self.tap_context.recorder;
        let delivered: Vec<_> = messages.into_iter().map(|it| self.describe(it)).collect();
        let messages: Vec<_> = delivered.iter().map(|it| it.message).collect();
        let id = recorder.next_call();
        recorder.record(Kind::Call { consumer: consumer.clone(), call: id, messages: delivered });

        let (now, is_draining) = (recorder.now(), self.draining.get());
        let index = self.rulebook.borrow_mut().choose(&consumer, &messages, now, is_draining);
        let rule = index.map(|index| &self.rules[index]);
        let action = rule.map_or(Action::Succeed, |rule| rule.then);
        let takes = rule.and_then(|rule| rule.takes.as_ref()).map(|it| it.resolve(&self.settings));
        let takes = takes.map(|range| spread(range, id));
        let session = session.clone();
        let call = Call { session, consumer, number, messages, rule: index, action, timer: None };
        match takes {
            _ if self.draining.get() => self.end(id, call),
            None if action != Action::Hang => self.end(id, call),
            _ => self.keep_running(id, call, takes.unwrap_or_default()),
        }
    }

    fn describe(&self, mut message: Message) -> Delivered {
        let describer = &self.tap_context.describer;
        let id = message.properties.remove(ID_PROPERTY).and_then(|id| id.parse().ok());
        let produced = |(name, _): &(Name, Name)| describer.properties.contains(name);
        Delivered {
            message: id,
            topic: describer.names.seen_by_listener(message.topic),
            queue_id: message.queue_id,
            queue_offset: message.queue_offset,
            commit_log_offset: message.commit_log_offset,
            reconsume_times: message.reconsume_times,
            content: Content {
                tag: message.tag,
                keys: message.keys,
                properties: message.properties.into_iter().filter(produced).collect(),
                body_length: message.body_length,
                body_crc32: message.body_crc32,
            },
        }
    }

    /// Lets a call run for `time`, or until it is released if it hangs.
    fn keep_running(self: &Rc<Self>, id: CallId, mut call: Call, time: Duration) {
        call.timer = (call.action != Action::Hang).then(|| {
            let (timer, stopped) = oneshot::channel();
            let script = self.clone();
            call.session.spawner.spawn(async move {
                if script.tap_context.clock.timeout(time, stopped).await.is_none() {
                    let call = script.running.borrow_mut().remove(&id);
                    call.into_iter().for_each(|call| script.end(id, call));
                }
            });
            timer
        });
        self.running.borrow_mut().insert(id, call);
    }

    pub fn interrupt(self: &Rc<Self>, session: &Rc<Session>, number: u64) {
        let is_it = |call: &Call| call.number == number && Rc::ptr_eq(&call.session, session);
        for (id, mut call) in self.take_running(is_it) {
            self.tap_context.recorder.record(Kind::Interrupted { call: id });
            match call.rule.and_then(|index| self.rules[index].when_interrupted) {
                Some(action) => {
                    call.action = action;
                    self.keep_running(id, call, REACTION_TO_INTERRUPT);
                }
                None => drop(self.running.borrow_mut().insert(id, call)),
            }
        }
    }

    pub fn release(&self, release: &Release) {
        let is_released = |call: &Call| {
            let is_named =
                |only: &Numbers| call.messages.iter().flatten().any(|&id| only.contains(id));
            call.action == Action::Hang
                && release.then != Action::Hang
                && release.consumer.as_ref().is_none_or(|only| *only == call.consumer)
                && release.messages.as_ref().is_none_or(is_named)
        };
        for (id, call) in self.take_running(is_released) {
            self.end(id, Call { action: release.then, ..call });
        }
    }

    /// Ends every running call, and from now on each call at once.
    pub fn drain(&self) {
        self.draining.set(true);
        for (id, call) in self.running.take() {
            self.end(id, call);
        }
    }

    fn take_running(&self, is_wanted: impl Fn(&Call) -> bool) -> Vec<(CallId, Call)> {
        let mut running = self.running.borrow_mut();
        let ids: Vec<_> = running.iter().filter(|it| is_wanted(it.1)).map(|it| *it.0).collect();
        ids.iter().filter_map(|id| running.remove_entry(id)).collect()
    }

    fn end(&self, id: CallId, call: Call) {
        // Silence is also what ends a hot loop that has filled the history.
        if call.session.takes_commands() && !self.tap_context.recorder.is_closed() {
            let outcome = outcome(call.action, call.rule.map(|index| &self.rules[index]));
            self.tap_context.recorder.record(Kind::Outcome { call: id, outcome });
            let (consumer, number) = (call.consumer, call.number);
            call.session.send(Command::Outcome { consumer, call: number, outcome });
        }
    }
}

/// A length within `range`. Steps of the golden ratio cover it evenly, and the same in every run.
fn spread(range: Range<Duration>, call: CallId) -> Duration {
    let fraction = u128::from(call.wrapping_mul(0x9E37_79B9_7F4A_7C15));
    let millis = (range.end.saturating_sub(range.start).as_millis() * fraction) >> 64;
    range.start + Duration::from_millis(millis as u64)
}

fn outcome(action: Action, rule: Option<&Rule>) -> Outcome {
    let result = match action {
        Action::Hang => return Outcome::default(),
        Action::Succeed => Returned::Success,
        Action::Fail => Returned::Fail,
        Action::ReturnNull => Returned::Null,
        Action::Throw => Returned::Throw,
        Action::RetryLater => Returned::RetryLater,
    };
    let Some(rule) = rule else { return Outcome { result, ..Outcome::default() } };
    let acknowledged = rule.ack.filter(|_| result == Returned::Success);
    Outcome {
        result,
        ack_index: acknowledged.map(|count| i32::try_from(count).unwrap_or(i32::MAX) - 1),
        delay_level: rule.delay_level,
        suspend_ms: rule.suspend.map(|pause| pause.as_millis()),
        mutate: rule.mutate,
    }
}
