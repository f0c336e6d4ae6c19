//! A start command's settings, with a value for each.

use std::time::Duration;

use crate::driver_protocol::Start;
use crate::names::Name;
use crate::scenario::{Setting, Settings, StartFrom, Style};

const MIB: u64 = 1 << 20;

pub struct Config {
    pub name: Name,
    pub group: Name,
    pub instance: Option<Name>,
    pub report_properties: Vec<Name>,
    pub broadcasting: bool,
    pub orderly: bool,
    /// Whether it has the style `pull`.
    pub polls: bool,
    pub start_from: StartFrom,
    pub max_retries: Option<i32>,
    pub settings: Settings,
}

/// How much a queue's cache holds, or may hold before its pulls stop.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Load {
    pub messages: u64,
    /// Rounded down.
    pub mebibytes: u64,
    /// The highest cached offset less the lowest.
    pub span: u64,
}

impl Config {
    pub fn new(start: &Start) -> Self {
        let settings = start.settings.or_defaults();
        let max_retries = settings.number(Setting::MaxRetries);
        Self {
            name: start.consumer.clone(),
            group: start.group.clone(),
            instance: start.instance.clone(),
            report_properties: start.report_properties.clone(),
            broadcasting: settings.broadcasting(),
            orderly: settings.orderly(),
            polls: settings.style() == Style::Pull,
            start_from: settings.start_from().unwrap_or(StartFrom::First),
            max_retries: max_retries.map(|limit| limit.try_into().unwrap_or(i32::MAX)),
            settings,
        }
    }

    pub fn duration(&self, setting: Setting) -> Duration {
        self.settings.duration(setting).unwrap_or_default()
    }

    /// At least 1.
    pub fn count(&self, setting: Setting) -> usize {
        self.settings.number(setting).unwrap_or(1).max(1) as usize
    }

    pub fn flag(&self, setting: Setting) -> bool {
        self.settings.flag(setting)
    }

    /// Whether a limit is set for whole topics.
    pub fn limits_topics(&self) -> bool {
        self.settings.number(Setting::TopicMaxMessages).is_some()
    }

    /// The limits of each of `queues` queues. A topic's limit, shared out, replaces a queue's.
    pub fn limits(&self, queues: usize) -> Load {
        let limit = |of_topic, of_queue, unit: u64| match self.settings.number(of_topic) {
            Some(total) => (total / unit / queues.max(1) as u64).max(1),
            None => self.count(of_queue) as u64 / unit,
        };
        Load {
            messages: limit(Setting::TopicMaxMessages, Setting::QueueMaxMessages, 1),
            mebibytes: limit(Setting::TopicMaxSize, Setting::QueueMaxSize, MIB),
            span: if self.orderly { u64::MAX } else { self.count(Setting::MaxSpan) as u64 },
        }
    }
}

impl Load {
    pub fn new(messages: usize, bytes: u64, span: u64) -> Self {
        Self { messages: messages as u64, mebibytes: bytes / MIB, span }
    }

    pub fn exceeds(self, limits: Self) -> bool {
        self.messages > limits.messages
            || self.mebibytes > limits.mebibytes
            || self.span > limits.span
    }
}
