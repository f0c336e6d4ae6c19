//! A scenario's broker settings as RocketMQ's properties, and back.

use std::collections::BTreeMap;
use std::str::FromStr;

use crate::scenario::{BrokerSettings, DelayLevels, Size, Span};

/// The properties that make a broker behave as `settings` say. Its topology is not among them.
pub fn properties(settings: &BrokerSettings) -> BTreeMap<&'static str, String> {
    // The broker reads these as `int`, and would silently ignore more.
    let int = |number: u64| number.min(i32::MAX as u64).to_string();
    BTreeMap::from([
        ("messageDelayLevel", settings.delay_levels.property()),
        ("longPollingEnable", settings.long_polling.to_string()),
        ("maxTransferCountOnMessageInMemory", int(settings.reply_max_messages.into())),
        ("maxTransferBytesOnMessageInMemory", int(settings.reply_max_size.0)),
        ("maxTransferCountOnMessageInDisk", int(settings.cold_reply_max_messages.into())),
        ("maxTransferBytesOnMessageInDisk", int(settings.cold_reply_max_size.0)),
        ("accessMessageInMemoryMaxRatio", int(if settings.cold_reads { 0 } else { 40 })),
        ("flushConsumerOffsetInterval", int(settings.offset_flush_interval.as_millis())),
        ("transactionCheckInterval", int(settings.transaction_check_interval.as_millis())),
        ("transactionTimeOut", int(settings.transaction_timeout.as_millis())),
        ("notifyConsumerIdsChangedEnable", settings.notify_members.to_string()),
    ])
}

/// `settings`, with whatever a broker's own properties say in their place.
pub fn overlay(settings: &BrokerSettings, text: &str) -> Result<BrokerSettings, String> {
    let mut all = settings.clone();
    for (key, value) in entries(text) {
        let bad = || format!("{key} is {value:?}, which hotfire cannot use");
        match key {
            "messageDelayLevel" => {
                all.delay_levels = DelayLevels::try_from(value.to_owned()).map_err(|_| bad())?;
            }
            "longPollingEnable" => all.long_polling = parse(value, bad)?,
            "maxTransferCountOnMessageInMemory" => all.reply_max_messages = parse(value, bad)?,
            "maxTransferBytesOnMessageInMemory" => all.reply_max_size = Size(parse(value, bad)?),
            "maxTransferCountOnMessageInDisk" => all.cold_reply_max_messages = parse(value, bad)?,
            "maxTransferBytesOnMessageInDisk" => all.cold_reply_max_size = Size(parse(value, bad)?),
            "accessMessageInMemoryMaxRatio" => all.cold_reads = parse::<i32>(value, bad)? <= 0,
            "flushConsumerOffsetInterval" => {
                all.offset_flush_interval = Span::millis(parse(value, bad)?)
            }
            "transactionCheckInterval" => {
                all.transaction_check_interval = Span::millis(parse(value, bad)?)
            }
            "transactionTimeOut" => all.transaction_timeout = Span::millis(parse(value, bad)?),
            "notifyConsumerIdsChangedEnable" => all.notify_members = parse(value, bad)?,
            _ => {}
        }
    }
    Ok(all)
}

fn parse<T: FromStr>(value: &str, bad: impl Fn() -> String) -> Result<T, String> {
    value.parse().map_err(|_| bad())
}

/// The `KEY=VALUE` lines of `text`.
pub fn entries(text: &str) -> impl Iterator<Item = (&str, &str)> {
    text.lines()
        .filter_map(|line| line.split_once('='))
        .map(|(key, value)| (key.trim(), value.trim()))
}

/// The properties as lines of a file.
pub fn lines(settings: &BrokerSettings) -> String {
    properties(settings).iter().map(|(key, value)| format!("{key}={value}\n")).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_property_is_read_back() {
        let usual = BrokerSettings::default();
        let unusual = BrokerSettings {
            delay_levels: DelayLevels::try_from("2s ".repeat(18)).unwrap(),
            long_polling: false,
            reply_max_messages: 1,
            reply_max_size: Size(2),
            cold_reply_max_messages: 3,
            cold_reply_max_size: Size(4),
            cold_reads: true,
            offset_flush_interval: Span::millis(5),
            transaction_check_interval: Span::millis(6),
            transaction_timeout: Span::millis(7),
            notify_members: false,
            ..BrokerSettings::default()
        };
        assert!(properties(&unusual).iter().all(|(key, value)| properties(&usual)[key] != *value));
        assert_eq!(overlay(&usual, &lines(&unusual)), Ok(unusual));
    }

    #[test]
    fn a_value_that_makes_no_sense_is_named() {
        let error = overlay(&BrokerSettings::default(), "longPollingEnable=perhaps").unwrap_err();
        assert!(error.contains("longPollingEnable is \"perhaps\""), "{error}");
    }
}
