//! How fast the checks judge, and how their time and memory grow with a history.

use divan::Bencher;
use divan::counter::ItemsCount;
use hotfire::bench::Recording;
use mimalloc::MiMalloc;

/// The binary's allocator.
#[global_allocator]
static ALLOCATOR: divan::AllocProfiler<MiMalloc> = divan::AllocProfiler::new(MiMalloc);

const ROUNDS: [usize; 4] = [1, 10, 100, 1000];

fn main() {
    divan::main();
}

/// An item is an event.
fn judge(bencher: Bencher, recordings: &[Recording]) {
    let events: usize = recordings.iter().map(Recording::events).sum();
    bencher
        .counter(ItemsCount::new(events))
        .bench_local(|| recordings.iter().map(Recording::judge).sum::<u64>());
}

#[divan::bench(sample_count = 10)]
fn generated_cases(bencher: Bencher) {
    let recordings: Result<Vec<_>, _> = (0..200).map(Recording::generated).collect();
    judge(bencher, &recordings.expect("the cases run"));
}

#[divan::bench(args = ROUNDS, sample_count = 5)]
fn concurrent_rounds(bencher: Bencher, rounds: usize) {
    judge(bencher, &[churn("{batch_size: 2}", rounds)]);
}

#[divan::bench(args = ROUNDS, sample_count = 5)]
fn orderly_rounds(bencher: Bencher, rounds: usize) {
    judge(bencher, &[churn("{orderly: true}", rounds)]);
}

#[divan::bench(args = ROUNDS, sample_count = 5)]
fn broadcasting_rounds(bencher: Bencher, rounds: usize) {
    judge(bencher, &[churn("{mode: broadcasting}", rounds)]);
}

/// In each round there are messages, failures, a refused send-back, and a member that joins and
/// leaves, so that all that the checks keep track of grows with the history.
fn churn(settings: &str, rounds: usize) -> Recording {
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
