//! Old messages that a consumer reads although its user expected it not to.

use super::Occurrence;
use crate::judge::facts::{InOrder, events};
use crate::judge::offsets::facts::{Assignment, OffsetFacts, Opening};
use crate::judge::wording::messages;
use crate::scenario::StartFrom;

pub fn history_replayed(facts: &OffsetFacts) -> Option<Occurrence> {
    facts.assignments.iter().find_map(|it| read_backlog_despite_last(facts, it, false))
}

pub fn stored_offset_wins(facts: &OffsetFacts) -> Option<Occurrence> {
    facts.assignments.iter().find_map(|it| read_backlog_despite_last(facts, it, true))
}

fn read_backlog_despite_last(
    facts: &OffsetFacts,
    assignment: &Assignment,
    committed: bool,
) -> Option<Occurrence> {
    let Assignment { member, queue, opened, .. } = *assignment;
    if member.start_from != Some(StartFrom::Last)
        || assignment.opening != Opening::First
        || assignment.rewound.is_some()
        || queue.is_retry()
    {
        return None;
    }
    let query = assignment.asked_for_stored().rfind(|it| it.offset() == Some(assignment.start))?;
    let produced = facts.records.kept(assignment).map_while(|it| facts.messages.get(it.message));
    let backlog: Vec<_> =
        produced.take_while(|it| it.event < member.commanded).map(|it| it.id).collect();
    let mut of_group =
        facts.members.of_group(member.group()).filter_map(|it| facts.assignments.find(it, queue));
    if backlog.is_empty() || of_group.any(|it| !it.commits.before(opened).is_empty()) != committed {
        return None;
    }
    let (name, which) = (member.name(), messages(backlog.iter().copied()));
    let detail = format!(
        "{name} starts from the last offset, and still read {which} from before its start."
    );
    Occurrence::new(detail, events![query.replied(), opened]).about(backlog)
}

pub fn broadcast_replayed(facts: &OffsetFacts) -> Option<Occurrence> {
    let from_scratch =
        |it: &&Assignment| it.member.broadcasting && it.opening == Opening::First && it.start == 0;
    facts.assignments.iter().filter(from_scratch).find_map(|assignment| {
        let Assignment { member, queue, opened, .. } = *assignment;
        let stopped = facts.members.earlier(member).find(|it| it.stopped.is_some())?;
        let finished =
            facts.expected_commits.of_assignment(facts.assignments.last(stopped, queue)?).last()?;
        let (name, offset) = (member.name(), finished.offset);
        let detail =
            format!("{name} had finished {queue} below offset {offset}, and started again at 0.");
        let replayed = facts.records.kept(assignment).filter(|it| it.offset < offset);
        Occurrence::new(detail, events![finished.since, member.commanded, opened])
            .about(replayed.filter_map(|it| it.message))
    })
}
