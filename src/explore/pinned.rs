//! The losses that are the doing of `--from` and `--set`, and not of a case's own disturbances.

use crate::names::Name;
use crate::scenario::{Member, Scenario, StartFrom};

/// The harmful diagnoses that the settings of `pinned` can cause, and that it does not expect.
pub fn harms(pinned: &Scenario) -> Vec<Name> {
    let members = pinned.members();
    let in_one_group = |differ: fn(&Member, &Member) -> bool| {
        let others = |index: usize| members[..index].iter();
        let mut all = members.iter().enumerate();
        all.any(|(index, a)| others(index).any(|b| a.group == b.group && differ(a, b)))
    };
    let subscriptions_differ = in_one_group(|a, b| a.subscriptions != b.subscriptions);
    let starts_late =
        |it: &Member| it.settings.start_from().is_some_and(|it| it != StartFrom::First);
    let starts_late = members.iter().any(starts_late);
    let mut topics = pinned.topics.values();
    let causes = [
        ("tags-differ", subscriptions_differ),
        ("topics-differ", subscriptions_differ),
        (
            "duplicate-client-id",
            in_one_group(|a, b| a.instance.is_some() && a.instance == b.instance),
        ),
        (
            "mixed-modes",
            in_one_group(|a, b| a.settings.broadcasting() != b.settings.broadcasting()),
        ),
        ("unread-queues", topics.any(|it| it.read_queues.is_some_and(|read| read < it.queues))),
        ("late-start", starts_late),
        ("offsets-lost", starts_late),
    ];
    let caused = causes.into_iter().filter(|(_, holds)| *holds).map(|(id, _)| Name::new_static(id));
    caused.filter(|id| !pinned.expect.diagnoses.contains(id)).collect()
}
