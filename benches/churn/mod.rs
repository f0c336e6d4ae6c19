//! Histories of any length, for the benchmarks of the checks.

use hotfire::bench::Recording;

pub const ROUNDS: [usize; 4] = [1, 10, 100, 1000];

pub const CONCURRENT: &str = "{batch_size: 2}";
pub const ORDERLY: &str = "{orderly: true}";
pub const BROADCASTING: &str = "{mode: broadcasting}";

/// In each round there are messages, failures, a refused send-back, and a member that joins and
/// leaves, so that all that the checks keep track of grows with the history.
pub fn churn(settings: &str, rounds: usize) -> Recording {
    const MESSAGES: usize = 100;
    let failing: Vec<_> = (0..rounds * MESSAGES).step_by(20).collect();
    let round = format!(
        "{{produce: {{count: {MESSAGES}, every: 200ms}}}}, {{launch: b}}, {{wait: 12s}},
         {{fault: {{request: send_back, do: {{answer: 1}}}}}}, {{stop: b}}, {{wait: 12s}}, heal,"
    );
    let yaml = format!(
        "format: 1\nname: churn\ntick: 250ms\ntopics: {{orders: {{queues: 4}}}}\n\
         broker: {{delay_levels: 1s}}\nconsumer: {settings}\n\
         listener: [{{messages: {failing:?}, attempt: 1, then: fail}}]\n\
         steps: [{{start: a}}, {}]",
        round.repeat(rounds)
    );
    Recording::of(&yaml.parse().expect("the scenario is valid")).expect("the scenario runs")
}
