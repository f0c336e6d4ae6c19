//! Whatever happens to the imaginary client, it breaches nothing while it keeps to its habits.

use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{Config, RngSeed, TestRunner};

use super::prelude::*;

#[derive(Clone, Debug)]
enum Step {
    Produce(Place, u32),
    Wait(&'static str),
    Lag(&'static str),
    /// Starts the consumer instead if it does not run.
    Act(&'static str, Act),
    Fault(RequestKind, Effect),
    Outage(RequestKind, Effect),
    Heal,
    RestartBroker(&'static str),
    Resize(u32),
}

#[derive(Clone, Copy, Debug)]
enum Act {
    ConsumeAll,
    Hang,
    Fail,
    Stop,
    Kill,
}

fn step() -> impl Strategy<Value = Step> {
    use RequestKind::{Commit, Heartbeat, Lock, Members, Pull, QueryOffset, Route};
    let length = || select(vec!["250ms", "1s", "6s", "21s", "70s"]);
    let fault = || {
        let effects = vec![
            Effect::DropRequest,
            Effect::DropReply,
            Effect::Answer(1),
            Effect::DelayReply(span("40s")),
        ];
        (select(vec![Commit, Heartbeat, Lock, Members, Pull, QueryOffset, Route]), select(effects))
    };
    let act = select(vec![Act::ConsumeAll, Act::Hang, Act::Fail, Act::Stop, Act::Kill]);
    prop_oneof![
        6 => (select(vec![QUEUE, OTHER]), 1..6u32).prop_map(|(place, count)| Step::Produce(place, count)),
        8 => length().prop_map(Step::Wait),
        12 => (select(vec!["a", "b", "c"]), act).prop_map(|(name, act)| Step::Act(name, act)),
        2 => fault().prop_map(|(kind, effect)| Step::Fault(kind, effect)),
        1 => fault().prop_map(|(kind, effect)| Step::Outage(kind, effect)),
        1 => Just(Step::Heal),
        1 => length().prop_map(Step::Lag),
        1 => length().prop_map(Step::RestartBroker),
        1 => (1..5u32).prop_map(Step::Resize),
    ]
}

fn take(s: &mut Script, step: Step, settings: &str) {
    match step {
        Step::Produce(place, count) => s.produce_to(place, count),
        Step::Wait(length) => s.wait(length),
        Step::Lag(length) => s.lag(length),
        Step::Act(name, _) if !s.is_running(name) => s.start(name),
        Step::Act(name, act) => perform(s.on(name), act, settings),
        Step::Fault(kind, effect) => s.fault(kind, effect),
        Step::Outage(kind, effect) => s.outage(kind, effect),
        Step::Heal => s.heal(),
        Step::RestartBroker(away) => {
            s.server(BROKER, ServerChange::Killed).wait(away).server(BROKER, ServerChange::Started)
        }
        Step::Resize(queues) => s.resize(QUEUE.0, queues),
    };
}

fn perform<'s>(s: &'s mut Script, act: Act, settings: &str) -> &'s mut Script {
    match act {
        Act::ConsumeAll => s.consume_all(),
        Act::Stop => s.stop(),
        Act::Kill => s.kill(),
        Act::Hang | Act::Fail => match (act, s.call_next()) {
            (Act::Hang, _) | (_, None) => s,
            (_, Some((call, _))) if settings.contains("orderly") => s.fail(call).wait("1s"),
            (_, Some((call, id))) if settings.contains("broadcasting") => s.fail(call).let_go(id),
            (_, Some((call, id))) => s.fail(call).send_back(id),
        },
    }
}

/// The steps say when listeners are called, but a sound client leaves no message waiting for minutes.
fn begin_calls(s: &mut Script) {
    for name in ["a", "b", "c"] {
        while s.is_running(name) && s.on(name).call_next().is_some() {}
    }
}

/// Set `PROPTEST_CASES` for a longer search.
#[test]
fn a_sound_client_is_never_convicted() {
    let settings = select(vec![
        "consume_timeout: 1h",
        "consume_timeout: 1h, queue_max_messages: 2, max_span: 3, pull_batch_size: 2",
        "consume_timeout: 1h, topic_max_messages: 6, pull_batch_size: 1",
        "consume_timeout: 1h, start_from: last",
        "orderly: true",
        "orderly: true, queue_max_messages: 2, pull_batch_size: 2",
        "mode: broadcasting",
        "mode: broadcasting, start_from: last",
    ]);
    let config =
        Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() };
    let cases = (settings, prop::collection::vec(step(), 1..40));
    let outcome = TestRunner::new(config).run(&cases, |(settings, steps)| {
        let mut s = Script::with(settings).live();
        let mut waited = 0;
        for step in steps {
            if let Step::Wait(length) = step {
                waited += span(length).as_millis();
            }
            if waited > 60_000 {
                waited = 0;
                begin_calls(&mut s);
            }
            take(&mut s, step, settings);
        }
        let judged = s.finish();
        prop_assert!(
            judged.judgement.findings.iter().all(|it| it.breaches == 0),
            "{}",
            judged.alarms()
        );
        Ok(())
    });
    outcome.unwrap_or_else(|failure| panic!("{failure}"));
}
