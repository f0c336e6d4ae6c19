//! What a consumer's style and protocol rule out.

use super::{Checked, Context, within};
use crate::input::Place;
use crate::scenario::{
    Backoff, Effect, Fault, Generation, Member, RequestKind, Setting, Span, Style,
};

/// What a proxy lets a lease be changed to.
const DELAYS: std::ops::RangeInclusive<Span> = Span::millis(1)..=Span::seconds(12 * 3600);
const MOST_DELAYS: usize = 64;

impl Context<'_> {
    pub(super) fn style(&self, at: &Place, member: &Member) -> Checked {
        let (settings, first) = (&member.settings, &self.members[0]);
        let key =
            if settings.get(Setting::Style).is_some() { Setting::Style } else { Setting::Protocol };
        let at = match self.scenario.consumer.get(key) {
            Some(_) => Place::of("consumer").join(key),
            None => at.join("settings").join(key),
        };
        let kind = |it: &Member| (it.settings.holds_leases(), it.settings.protocol());
        let check = || {
            at.require(
                kind(member) == kind(first),
                format_args!(
                    "`{}` and `{}` differ in their protocol, or in whether they hold leases; give each a scenario",
                    first.name, member.name
                ),
            )?;
            let polls = |it: &Member| it.settings.style() == Style::Pull;
            at.require(
                polls(member) == polls(first),
                format_args!(
                    "of `{}` and `{}`, only one polls; give each a scenario",
                    first.name, member.name
                ),
            )?;
            let is_plain = !settings.broadcasting() && !settings.orderly();
            at.require(
                is_plain || !polls(member),
                "the style `pull` neither broadcasts nor has an orderly listener",
            )?;
            if !settings.holds_leases() {
                return Ok(());
            }
            let (style, is_grpc) = (settings.style(), settings.is_grpc());
            let protocol = settings.protocol();
            let exists = is_grpc == matches!(style, Style::Push | Style::Simple);
            at.require(
                exists,
                format_args!("there is no `style: {style}` with `protocol: {protocol}`"),
            )?;
            at.require(!settings.broadcasting(), "a consumer that holds leases cannot broadcast")?;
            let may_order = style == Style::Push || !settings.orderly();
            at.require(may_order, format_args!("`style: {style}` has no orderly listener"))?;
            let is_four = self.scenario.broker.generation == Some(Generation::Four);
            at.require(!is_four, "a 4.x broker grants no leases")?;
            let of_group =
                |it: &Member| (it.settings.orderly(), it.settings.number(Setting::MaxRetries));
            let mut peers = self.members.iter().filter(|it| is_grpc && it.group == member.group);
            at.require(
                peers.all(|it| of_group(it) == of_group(member)),
                "over gRPC, `orderly` and `max_retries` are the group's, so its members cannot differ in them",
            )
        };
        check().map_err(|it| it.resting_on(&["consumer", "settings", "broker"]))
    }

    pub(super) fn backoff(&self) -> Checked {
        let at = Place::of("broker").join("backoff");
        let delays = match &self.scenario.broker.backoff {
            None => return Ok(()),
            Some(Backoff::Customized(delays)) => delays.clone(),
            Some(Backoff::Exponential(it)) => {
                within(&at, "`multiplier`", it.multiplier, 1..=100)?;
                vec![it.initial, it.max]
            }
        };
        within(&at, "the number of delays", delays.len(), 1..=MOST_DELAYS)?;
        delays.into_iter().try_for_each(|delay| within(&at, "a delay", delay, DELAYS))
    }

    /// The codes and effects of a fault on a gRPC call.
    pub(super) fn grpc_effect(at: &Place, fault: &Fault) -> Checked {
        match fault.effect {
            Effect::Answer(code) | Effect::FailReply(code) => at.require(
                matches!(code, 1..=16 | 40_000..=59_999),
                format_args!(
                    "over gRPC, an error is one of its own codes such as 14 (unavailable), or of RocketMQ's such as \
                     50001 (internal), not {code}"
                ),
            ),
            Effect::Corrupt => at.require(fault.request == RequestKind::Receive, "only a `receive` has bodies to `corrupt`"),
            _ => Ok(()),
        }
    }
}
