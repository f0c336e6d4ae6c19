//! Every group of a topic or of a cluster: finding them, and examining them side by side.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use futures_util::{StreamExt, stream};

use super::message::not_found;
use super::overview::Overview;
use super::{Doctor, DoctorError, Question, Report};
use crate::names::{Name, RETRY_PREFIX};
use crate::operator::OperatorError;
use crate::results::counted;

const GROUPS_AT_ONCE: usize = 16;
const MOST_GROUPS: usize = 1000;
/// How the names of RocketMQ's own groups begin.
const OF_THE_SYSTEM: [&str; 8] = [
    "CID_RMQ_SYS_",
    "CID_ONS",
    "CID_DefaultHeartBeatSyncerTopic",
    "FILTERSRV_CONSUMER",
    "SCHEDULE_CONSUMER",
    "SELF_TEST_C_GROUP",
    "TOOLS_CONSUMER",
    "__MONITOR_CONSUMER",
];

#[derive(Default)]
struct Groups {
    found: Vec<Name>,
    /// Retry topics whose group has no member and no offset. Those of POP are among them.
    vacant: usize,
}

/// Asks `question` of each group in the place of its own. Each gets a doctor of its own from
/// `doctor_for`, so that each has its own gaps. `progress` hears how many are done, of how many.
pub async fn survey(
    question: &Question,
    doctor_for: impl Fn(Question) -> Doctor,
    progress: impl Fn(usize, usize),
) -> Result<Overview, DoctorError> {
    let scout = doctor_for(question.clone());
    let Groups { mut found, vacant } = scout.find_groups().await?;
    if found.len() > MOST_GROUPS {
        let rest = counted(found.split_off(MOST_GROUPS).len(), "group");
        scout.gap(format!("{rest} past the first {MOST_GROUPS} were left out; name a --topic"));
    }
    let examine = async |group: &Name| {
        let own = doctor_for(Question { group: group.clone(), ..question.clone() });
        let doctor = Doctor { member_turns: Rc::clone(&scout.member_turns), ..own };
        let report = doctor.examine_among_others().await;
        report.inspect_err(|it| scout.gap(format!("group {group} was not examined: {it}"))).ok()
    };
    progress(0, found.len());
    let examined = stream::iter(&found).map(examine).buffer_unordered(GROUPS_AT_ONCE).enumerate();
    let examined = examined.inspect(|(done, _)| progress(done + 1, found.len()));
    let reports: Vec<Report> = examined.filter_map(async |(_, report)| report).collect().await;

    if found.is_empty() {
        let of_topic = question.topic.as_ref().map(|it| format!(" on {it}")).unwrap_or_default();
        scout.gap(format!("no group has a member or an offset{of_topic}"));
    }
    let all_ids =
        || question.messages.iter().flat_map(|it| it.split(',')).filter(|it| !it.is_empty());
    let mut missing = Vec::new();
    all_ids().map(Name::from).for_each(|id| missing.extend((!missing.contains(&id)).then_some(id)));
    missing.retain(|id| reports.iter().all(|report| report.not_found.contains(id)));
    not_found(&missing, "any group's topics").into_iter().for_each(|gap| scout.gap(gap));
    let note = (vacant > 0 && question.topic.is_none()).then(|| {
        format!("left out: {} of no member and no offset", counted(vacant, "retry topic"))
    });
    Ok(Overview::new(question.topic.clone(), reports, missing, note, scout.gaps.take()))
}

impl Doctor {
    /// A group shows by its offsets, or by the retry topic that a broker makes at its first heartbeat.
    /// Request 300 would be shorter, but a 5.x broker's answer leaves out groups that broadcast.
    async fn find_groups(&self) -> Result<Groups, DoctorError> {
        let (mut brokers, topic) = (self.find_brokers().await?, self.question.topic.as_ref());
        if brokers.is_empty() {
            return Err(OperatorError::NoBrokers.into());
        }
        if let Some(topic) = topic {
            brokers = self.hosts(topic).await?;
            if brokers.is_empty() {
                return Err(DoctorError::NoTopic(topic.clone()));
            }
        }
        // For each group, whether it is known to be wanted.
        let mut candidates = BTreeMap::new();
        for broker in &brokers {
            let readers = self.ask(broker, async || self.operator.readers(broker).await).await;
            for (read, group) in readers.into_iter().flatten() {
                *candidates.entry(group).or_default() |= topic.is_none_or(|it| *it == read);
            }
        }
        for (_, topics) in
            self.ask_name_servers(async |at| self.operator.topics_at(at).await).await?
        {
            for group in topics.iter().filter_map(|it| it.strip_prefix(RETRY_PREFIX)) {
                candidates.entry(group.into()).or_insert(false);
            }
        }
        candidates.retain(|group, _| !OF_THE_SYSTEM.iter().any(|it| group.starts_with(it)));
        let mut groups = Groups::default();
        for (group, is_wanted) in candidates {
            match is_wanted || self.has_subscriber(&group, &brokers).await {
                true => groups.found.push(group),
                false => groups.vacant += 1,
            }
        }
        match self.servers.denial.take() {
            Some(denial) if groups.found.is_empty() => Err(denial.into()),
            _ => Ok(groups),
        }
    }

    /// Whether one of `brokers` lists a member of `group`, with the topic in question if there is one.
    async fn has_subscriber(&self, group: &Name, brokers: &BTreeSet<Name>) -> bool {
        for broker in brokers {
            let live = self.ask(broker, async || self.operator.connections(broker, group).await);
            if let Some(live) = live.await.flatten()
                && self.question.topic.as_ref().is_none_or(|it| live.subscriptions.contains_key(it))
            {
                return true;
            }
        }
        false
    }
}
