//! What each variant means as a bug: its title, what tells two such bugs apart, and what avoids it.
//!
//! A variant that is not listed is a bug of its own, whose title is made from its clause's.

use super::triggers::Source::{self, Call, Content, Requests, Run, Setup};
use crate::names::Name;

/// How near a variant is to what is wrong in the client. An earlier role explains a later one.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Role {
    /// It says what the client did wrong.
    Mistake,
    /// A mistake against a SHOULD that goes on, and so explains the harm to a whole queue.
    Lasting,
    /// Several mistakes can lead to it.
    Sign,
    /// A lost message alone can bring it about, since that never finishes.
    Aftermath,
    /// It says only what became of messages.
    Outcome,
}

#[derive(Clone, Copy)]
pub struct Kind {
    /// `CLAUSE.VARIANT`, where `*` is any clause. Spaces part those that are one bug, which has the first's name.
    variants: &'static str,
    pub role: Role,
    /// A trigger's phrase replaces a last part in braces.
    pub title: Option<&'static str>,
    pub told_by: &'static [Source],
    pub avoidance: Option<&'static str>,
    /// Each `CLAUSE.VARIANT` that explains it wherever one history has both.
    after: &'static str,
}

static UNLISTED: Kind = Kind {
    variants: "*",
    role: Role::Mistake,
    title: None,
    told_by: &[],
    avoidance: None,
    after: "",
};

const ANYTHING: &[Source] = &[Call, Requests, Content, Run, Setup];

const fn mistake(variants: &'static str, title: &'static str) -> Kind {
    Kind { variants, title: Some(title), ..UNLISTED }
}

const fn lasting(variants: &'static str, title: &'static str) -> Kind {
    Kind { role: Role::Lasting, ..mistake(variants, title) }
}

const fn sign(variants: &'static str, title: &'static str) -> Kind {
    Kind { role: Role::Sign, ..mistake(variants, title) }
}

const fn aftermath(variants: &'static str, title: &'static str) -> Kind {
    Kind { role: Role::Aftermath, ..mistake(variants, title) }
}

const fn outcome(variants: &'static str, title: &'static str) -> Kind {
    Kind { role: Role::Outcome, told_by: ANYTHING, ..mistake(variants, title) }
}

impl Kind {
    const fn by(self, told_by: &'static [Source]) -> Self {
        Self { told_by, ..self }
    }

    const fn avoid(self, how: &'static str) -> Self {
        Self { avoidance: Some(how), ..self }
    }

    const fn after(self, after: &'static str) -> Self {
        Self { after, ..self }
    }

    /// The variants of the kinds that it comes after.
    pub fn leaders(&self) -> impl Iterator<Item = (&'static str, &'static str)> {
        let leaders = self.after.split(' ').filter_map(|it| it.split_once('.'));
        leaders.flat_map(|(clause, variant)| Self::of(clause, variant).members())
    }

    pub fn of(clause: &str, variant: &str) -> &'static Self {
        let fits = |(its_clause, its_variant)| {
            its_variant == variant && (its_clause == clause || its_clause == "*")
        };
        KINDS.iter().find(|kind| kind.members().any(fits)).unwrap_or(&UNLISTED)
    }

    fn members(&self) -> impl Iterator<Item = (&'static str, &'static str)> {
        self.variants.split(' ').filter_map(|it| it.split_once('.'))
    }

    /// The name of a root of this kind.
    pub fn root(&self, clause: &str, variant: &str) -> Name {
        let (first_clause, variant) = self.members().next().unwrap_or((clause, variant));
        let clause = if first_clause == "*" { clause } else { first_clause };
        smol_str::format_smolstr!("{clause}.{variant}")
    }
}

#[rustfmt::skip]
static KINDS: &[Kind] = &[
    outcome("*.skipped", "skips messages {that no listener has seen}"),
    outcome("*.dropped", "loses a message that no listener succeeded on"),
    outcome("broadcast-all-queues.stranded broadcast-all-queues.stalled", "leaves broadcast messages waiting for good").after("broadcast-all-queues.asked-for-members broadcast-drop-failure.offset-stuck"),
    outcome("*.stranded *.stalled", "leaves messages waiting for good").after("retry-send-back.not-sent-back"),
    outcome("delivery-at-least-once.acked-unseen", "acks a message that no listener has seen"),
    outcome("delivery-at-least-once.acked-unfinished", "acks a message that no listener succeeded on"),
    outcome("delivery-stall.delivered-late", "leaves messages waiting for minutes").after("broadcast-drop-failure.offset-stuck retry-send-back.not-sent-back"),
    outcome("delivery-repeats.repeated", "delivers a message again after it has succeeded"),
    outcome("retry-count.never-run-out", "retries a message beyond its limit").after("retry-count.wrong-limit"),
    outcome("orderly-one-worker.side-by-side", "lets two members work on one orderly queue"),
    outcome("rebalance-allocation.left-own-queue", "leaves a queue of its share unread").after("rebalance-allocation.took-others-queue"),

    mistake("delivery-at-least-once.crashed", "crashes").by(ANYTHING),
    mistake("delivery-at-least-once.hung", "hangs in a call of its API").by(ANYTHING),
    mistake("delivery-at-least-once.misbehaved", "breaks the wire protocol"),
    mistake("delivery-duplicates.repeated", "delivers a message twice although it did not fail"),
    mistake("delivery-duplicates.retried-twice", "retries a failed message both on the broker and in place"),
    mistake("delivery-duplicates.success-sent-back retry-ack-index.acked-sent-back", "sends back a message that has succeeded"),
    mistake("delivery-duplicates.unseen-sent-back", "sends back a message that no listener has seen"),
    mistake("delivery-pull-chain.skipped-ahead", "skips messages between one pull and the next"),
    lasting("delivery-pull-chain.went-back", "pulls again what it has already read"),
    mistake("delivery-pull-chain.two-outstanding", "has two pulls of one queue outstanding"),
    sign("delivery-pull-chain.stopped-pulling", "stops pulling a queue").by(ANYTHING).after("rebalance-allocation.took-others-queue broadcast-drop-failure.offset-stuck"),
    mistake("delivery-batch.empty", "calls its listener with an empty batch"),
    mistake("delivery-batch.oversized", "gives its listener more messages than the batch size"),
    mistake("delivery-batch.unsorted", "gives its listener a batch that is out of order"),
    mistake("delivery-batch.mixed", "mixes several pulls in one batch").after("delivery-duplicates.repeated"),
    mistake("delivery-retry-identity.retry-altered", "shows its listener a retry that differs from the original").by(&[Content]).after("delivery-intact.altered"),
    mistake("delivery-retry-identity.copy-altered", "changes a message in its fallback send"),
    mistake("delivery-retry-identity.copy-lacks-origin", "leaves the original's id out of a fallback send"),
    mistake("delivery-retry-identity.retries-unsubscribed", "does not subscribe to its retry topic, so retries never come"),
    mistake("delivery-intact.altered", "shows its listener a message that differs from what was produced").by(&[Content]),
    mistake("delivery-intact.never-pulled delivery-intact.never-received", "shows its listener a message that it never received"),

    mistake("offset-no-pass.passed-unseen *.passed-unseen", "commits past a message that no listener has seen").by(&[Content, Setup]),
    mistake("offset-no-pass.passed-running *.passed-running", "commits past a message that is still in its listener").by(&[Call, Setup]),
    mistake("offset-no-pass.passed-failed *.passed-failed", "loses a failed message {without retrying it}").by(&[Call, Setup]),
    mistake("offset-no-pass.passed-refused *.passed-refused", "loses a message {that the broker has not yet taken back}").by(&[Requests]),
    mistake("offset-no-pass.overshot", "commits past messages that it has not received"),
    lasting("offset-progress.never offset-progress.late", "does not commit what it has finished").after("rebalance-allocation.took-others-queue"),
    mistake("offset-channels.negative", "commits a negative offset, which erases the stored one"),
    mistake("offset-channels.commit-to-slave", "puts a commit on a pull to a slave"),
    mistake("offset-channels.pull-without-commit", "leaves its commit off a pull").after("offset-progress.never"),
    mistake("offset-monotonic.fell", "commits a lower offset than before"),
    mistake("offset-moved.ignored-move offset-moved.never-resumed offset-moved.resumed-late", "does not follow an offset that the broker has moved"),
    mistake("offset-moved.ignored-reset", "ignores an operator's reset").avoid("Stop the consumers before you reset their offsets."),
    mistake("offset-moved.jumped", "skips messages after the broker has moved its offset"),
    mistake("offset-shutdown.did-not-wait", "does not wait for its listener at a stop, although it was told to"),
    mistake("offset-shutdown.hung", "never returns from a stop"),
    sign("offset-shutdown.no-commit", "stops without committing what it has finished"),
    mistake("offset-shutdown.left-first", "leaves its group before its last commit"),

    mistake("expiry-sweep.orderly", "sweeps an orderly listener's message out of its order").avoid("Set the consume timeout above the longest call."),
    mistake("expiry-sweep.early", "sends back a running message before the consume timeout"),
    mistake("expiry-sweep.wrong-level", "sweeps at the wrong delay level"),
    aftermath("expiry-sweep.out-of-turn", "sweeps a message while a lower one is unfinished"),
    mistake("expiry-sweep.missed *.missed *.stopped-short", "never sends back a message whose listener hangs").avoid("Give the listener a timeout of its own."),
    mistake("expiry-bound.too-many", "sends back more than 16 messages of a queue in one sweep"),
    mistake("expiry-head-not-started.swept-unstarted", "expires a message that still waits for a thread"),
    mistake("expiry-late-result.sent-back-twice", "sends a message back twice when its call fails after the sweep").avoid("Set the consume timeout above the longest call."),

    sign("retry-send-back.not-sent-back *.not-sent-back", "does not send a failed message back").by(&[Call]),
    mistake("retry-send-back.stray", "sends a send-back that names no message of that broker"),
    mistake("retry-count.wrong-count-shown", "shows its listener the wrong retry count"),
    mistake("retry-count.wrong-limit retry-count.wrong-deliveries", "tries a failing message the wrong number of times").after("expiry-head-not-started.swept-unstarted"),
    mistake("retry-count.dead-lettered-early", "dead-letters a message before its retries have run out"),
    mistake("retry-delay.wrong-level", "ignores the delay level that its listener asks for"),
    mistake("retry-send-back-fails.never-retried", "never retries a message whose send-back failed"),
    mistake("retry-send-back-fails.retried-early", "retries too soon after a failed send-back"),
    mistake("retry-send-back-fails.no-fallback", "sends no copy to the retry topic when a send-back fails"),

    lasting("broadcast-all-queues.took-locks", "takes broker locks while broadcasting, so members shut each other out").avoid("Use a concurrent listener when broadcasting."),
    mistake("broadcast-all-queues.asked-for-members", "asks for its group's members while broadcasting"),
    mistake("broadcast-all-queues.stored-on-broker broadcast-all-queues.read-from-broker", "keeps offsets on the broker while broadcasting"),
    mistake("broadcast-drop-failure.sent-back", "sends a failed broadcast message back"),
    mistake("broadcast-drop-failure.repeated", "delivers a failed broadcast message again"),
    mistake("broadcast-drop-failure.offset-stuck", "holds its offset at a failed broadcast message").avoid("Always return success from a broadcasting listener."),
    mistake("broadcast-file.resumed-ahead", "skips messages when its offsets file is damaged"),
    mistake("broadcast-file.resumed-behind", "repeats finished work when its offsets file is damaged"),
    mistake("broadcast-file.cannot-start", "cannot start when its offsets file is damaged").avoid("Remove the damaged file."),
    mistake("broadcast-resume.resumed-ahead", "skips broadcast messages after a restart").by(&[Setup]),
    mistake("broadcast-resume.resumed-behind", "repeats broadcast messages after a restart").by(&[Setup]),

    aftermath("flow-count.messages flow-count.unbounded", "pulls beyond its limit on unfinished messages"),
    mistake("handle-current.replaced-handle", "settles a message with a handle that a change has replaced"),
    mistake("delivery-intact.corrupt", "shows its listener a body that does not fit its digest"),
    mistake("fifo-sequence.overtaken", "runs a FIFO message before the one ahead of it is finished").by(&[Call, Requests]),
    mistake("fifo-attempts.settled-early *.settled-early", "gives a FIFO message up before its attempts have run out"),
    sign("fifo-attempts.never-retried", "never retries a failed FIFO message").by(&[Call]),
    mistake("fifo-attempts.wrong-attempt", "shows a FIFO retry under the wrong attempt"),
    mistake("nack-delay.wrong-pause", "retries a FIFO message after the wrong delay"),
    mistake("fifo-dead-letter.retried-past-limit", "retries a FIFO message beyond its limit"),
    sign("fifo-dead-letter.never-forwarded *.never-forwarded", "makes no dead letter of a spent FIFO message").by(&[Call]),
    mistake("fifo-dead-letter.moved-on-early", "goes on before a spent FIFO message is a dead letter"),
    mistake("receive-attempt-id.new-id", "leaves a FIFO queue blocked {after a receive that broke}").by(&[Requests]),
    mistake("receive-attempt-id.reused-id", "repeats the attempt id of a receive that has brought messages"),
    mistake("settle-retry.not-repeated", "does not repeat an ack, a nack or a forward {that failed}").by(&[Requests]).after("handle-current.unknown-handle"),
    mistake("settings-sync.called-unsynced", "calls its listener before it knows its group's settings"),
    mistake("settings-sync.not-reopened", "does not send its settings again when its stream to the proxy ends"),
    mistake("stop-drains.never-returns", "hangs in its stop"),
    mistake("stop-drains.not-notified", "stops without telling the proxy"),
    mistake("stop-drains.left-unsettled", "stops without settling the calls that were running"),
    mistake("simple-faithful.wrong-terms", "receives on other terms than its application asked for"),
    mistake("simple-faithful.reordered", "returns the messages of a reply in another order"),
    mistake("simple-faithful.changed-unasked", "changes a lease otherwise than its application asked"),
    mistake("simple-faithful.refusal-hidden", "reports success for an ack or a change that the proxy refused"),
    aftermath("flow-size.size", "pulls beyond its limit on unfinished bytes"),
    aftermath("flow-span.span", "pulls beyond its limit on the span of unfinished messages"),
    aftermath("flow-topic-threshold.messages flow-topic-threshold.size", "pulls beyond the limit of a topic").avoid("Set the limits for each queue instead."),
    mistake("flow-pauses.ignored-interval", "ignores its pull interval"),
    mistake("flow-pauses.no-error-pause", "floods a broker whose pulls fail"),
    mistake("flow-pauses.pulled-while-suspended", "pulls while it is suspended"),

    mistake("rebalance-allocation.took-others-queue", "takes a queue that is another member's"),
    mistake("rebalance-trigger.missed-interval rebalance-trigger.missed-change", "does not rebalance on a timer"),
    mistake("rebalance-trigger.ignored-notice", "ignores the broker's notice that its group has changed"),
    sign("rebalance-revoke.still-pulling", "goes on pulling a queue that it has lost").after("rebalance-allocation.took-others-queue"),
    mistake("rebalance-revoke.still-delivering", "goes on delivering from a queue that it has lost"),
    mistake("rebalance-revoke.sent-back-after", "sends back a message of a queue that it has lost").after("rebalance-revoke.still-pulling"),
    sign("rebalance-revoke.no-commit", "gives up a queue without committing what it has finished"),
    sign("rebalance-pull-idle.reopened", "drops and reopens a queue for no reason"),
    mistake("rebalance-client-id.shared", "gives two members one client id").avoid("Give each consumer an instance name of its own."),
    mistake("rebalance-client-id.changed", "changes its client id while it runs"),

    sign("orderly-sequence.overtaken *.overtaken", "lets a later orderly message overtake an unfinished one").by(&[Call]),
    mistake("orderly-sequence.overlapped", "runs two orderly calls on one queue at once").avoid("Use one listener thread."),
    mistake("orderly-sequence.unsorted", "gives its orderly listener a batch that is out of order").avoid("Set the batch size to 1."),
    mistake("orderly-lock.no-lock", "calls its orderly listener without the queue's lock"),
    mistake("orderly-lock.not-renewed", "does not renew the locks of its queues"),
    mistake("orderly-lock.stale-lock", "calls its orderly listener under a lock that has expired"),
    mistake("orderly-handover.unlocked-under-call", "hands an orderly queue over while its listener still runs"),
    mistake("orderly-handover.kept-lost-lock", "keeps the lock of a queue that it has given up").after("orderly-lock.no-lock"),
    mistake("orderly-handover.kept-lock-at-stop", "stops without unlocking its queues"),
    mistake("orderly-suspend.given-up-early orderly-max-retries.gave-up-without-limit", "gives up an orderly message before its retries have run out"),
    mistake("orderly-suspend.retried-early", "retries an orderly message without the pause"),
    mistake("orderly-suspend.miscounted", "miscounts the retries of an orderly message"),
    mistake("orderly-max-retries.came-back", "gives up an orderly message so that it comes back out of order"),
    mistake("orderly-max-retries.retried-beyond-limit", "blocks an orderly queue with retries beyond the limit"),

    mistake("subscription-tag-filter.unwanted-tag", "delivers a tag that it did not subscribe to").avoid("Check the tag in the listener."),
    mistake("subscription-register.unannounced", "does not tell the broker of a subscription"),
    mistake("subscription-register.same-version", "changes its tags without a new version, so the broker keeps the old ones").avoid("Restart the consumer to change its tags."),
    mistake("subscription-register.version-on-other-scale", "counts the versions of its tags unlike another client, so the broker ignores new tags").avoid("Stop every member of the group before you change its tags."),
    mistake("subscription-register.gave-up", "stops pulling for good after one refused pull"),
    mistake("subscription-register.stayed-refused", "does not register again when the broker has forgotten it"),
    mistake("subscription-register.announced-other-tags", "tells the broker other tags than it was given"),
    mistake("subscription-register.announced-other-mode", "tells the broker the wrong message model"),

    mistake("start-position.ahead-of-stored", "starts beyond the stored offset, and skips the backlog"),
    mistake("start-position.behind-stored", "starts before the stored offset, and repeats finished work"),
    mistake("start-position.never-asked", "opens a queue without asking for the stored offset"),
    mistake("start-position.wrong-first-position", "starts a new queue at the wrong position"),
    mistake("start-query-error.taken-as-new", "takes a failed offset query for a new group, and skips the backlog").avoid("Start from the first offset, which repeats messages and loses none."),

    mistake("timer-heartbeat.missed-interval timer-heartbeat.dropped-from-group", "lets its heartbeats lapse"),
    mistake("timer-persist.missed-interval", "does not commit on its timer").after("rebalance-allocation.took-others-queue"),
    mistake("timer-route.old-address", "sends a message back to the old address of a broker that has moved"),
    mistake("timer-route.missed-refresh timer-route.missed-resize timer-route.missed-move timer-route.missed-master", "does not follow changes of route").after("delivery-retry-identity.retries-unsubscribed"),

    mistake("poll-no-gap.gap", "leaves messages out of its polls"),
    mistake("poll-seek.seek-ignored", "polls on past a message that the application has sought back to"),
    mistake("poll-commit-no-pass.passed-unfinished", "commits past messages that the application has not finished"),
    sign("poll-commit-no-pass.passed-failure", "commits past a message that the application has sought back to"),
    sign("poll-commit-progress.never-committed", "does not commit what the application has finished"),

    mistake("ack-only-success.acked-unseen", "acks a message before its listener has seen it").by(&[Content]),
    mistake("ack-only-success.acked-running", "acks a message that is still in its listener").by(&[Call]),
    mistake("ack-only-success.acked-failed *.acked-failed", "acks a failed message {and so loses it}").by(&[Call]),
    sign("ack-success.never-acked ack-success.acked-late", "does not ack in time what has succeeded").by(&[Call, Requests]),
    mistake("handle-current.unknown-handle", "settles a message with a handle that it was never given"),
    mistake("handle-current.misnamed", "settles a message under the wrong name"),
    mistake("lease-one-call.never-called", "receives a message and never calls its listener").by(&[Content]),
    mistake("lease-one-call.called-twice", "calls its listener twice under one lease"),
    sign("nack-failure.never-nacked", "leaves a failed message to wait for the end of its lease").by(&[Call]),
    mistake("nack-failure.retried-in-place", "retries a leased message in place"),
    mistake("nack-failure.given-up-early", "gives a message up before its retries have run out"),
    mistake("nack-delay.wrong-delay", "puts a retry off by the wrong delay"),
    sign("receive-continues.stopped-receiving", "stops receiving from a queue").by(ANYTHING),
    mistake("receive-continues.stopped-asking", "stops asking for its assignment"),
    mistake("receive-continues.two-under-way", "has two receives from one queue under way"),
    mistake("receive-continues.no-pause", "floods a server whose receives fail"),
    mistake("receive-subscription.wrong-group", "receives for the wrong group"),
    mistake("receive-subscription.unsubscribed", "receives from a topic that it is not subscribed to"),
    mistake("receive-subscription.wrong-tags", "receives by other tags than it was given"),
    mistake("flow-cache.over-limit flow-cache.unbounded", "receives beyond its limit on unfinished messages"),

    mistake("effect-at-least-once.acked-without-effect", "acknowledges a message whose work failed"),
    mistake("effect-at-least-once.acked-before-end", "acknowledges a message before its work is durable"),
    mistake("effect-at-least-once.acked-while-stopping", "loses messages while it stops"),
    mistake("effect-at-least-once.repeat-ignored", "ignores the repeat of a message whose work was never done"),
    mistake("effect-at-least-once.send-back-failed", "loses a message whose send-back fails, through its RocketMQ client"),
    mistake("effect-at-least-once.never-pulled", "commits past messages that it has not received"),
    mistake("effect-at-least-once.never-acked", "stalls with messages waiting"),
    mistake("effect-at-most-once.repeat-takes-effect", "does a message's work again when the message is repeated"),
    mistake("effect-at-most-once.one-pull-several-effects", "does the work of one delivery more than once"),
];

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_kind_names_clauses_and_variants_that_the_judge_declares() {
        let judge = walkdir::WalkDir::new(concat!(env!("CARGO_MANIFEST_DIR"), "/src/judge"));
        let files =
            judge.into_iter().filter_map(|it| std::fs::read_to_string(it.ok()?.path()).ok());
        let code: String = files.collect();
        let code = code.replace(char::is_whitespace, "");
        for (clause, variant) in KINDS.iter().flat_map(|it| {
            it.members().chain(it.after.split(' ').filter_map(|it| it.split_once('.')))
        }) {
            assert!(clause == "*" || code.contains(&format!("id:\"{clause}\"")), "{clause}");
            assert!(code.contains(&format!("(\"{variant}\",")), "{clause}.{variant}");
        }
    }
}
