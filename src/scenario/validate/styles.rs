//! What a consumer's style rules out.

use super::{Checked, Context};
use crate::input::Place;
use crate::scenario::{Generation, Member, Setting};

impl Context<'_> {
    pub(super) fn style(&self, at: &Place, member: &Member) -> Checked {
        let (settings, first) = (&member.settings, &self.members[0]);
        let at = match self.scenario.consumer.get(Setting::Style) {
            Some(_) => Place::of("consumer").join(Setting::Style),
            None => at.join("settings").join(Setting::Style),
        };
        let check = || {
            at.require(
                settings.holds_leases() == first.settings.holds_leases(),
                format_args!(
                    "of `{}` and `{}`, one holds leases and one commits offsets; give each a scenario",
                    first.name, member.name
                ),
            )?;
            if !settings.holds_leases() {
                return Ok(());
            }
            at.require(!settings.broadcasting(), "a consumer that holds leases cannot broadcast")?;
            at.require(!settings.orderly(), "POP has no orderly listener")?;
            let is_four = self.scenario.broker.generation == Some(Generation::Four);
            at.require(!is_four, "a 4.x broker grants no leases")
        };
        check().map_err(|it| it.resting_on(&["consumer", "settings", "broker"]))
    }
}
