//! How fast scenarios run in simulation, without their judging.

use divan::Bencher;
use divan::counter::ItemsCount;
use hotfire::Scenario;
use hotfire::bench::Recording;

/// The binary's allocator.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const CASES: u64 = 200;

fn main() {
    divan::main();
}

/// An item is a case.
#[divan::bench(sample_count = 5)]
fn generated_cases(bencher: Bencher) {
    let events = |seed| Recording::generated(seed).expect("the case runs").events();
    bencher.counter(ItemsCount::new(CASES)).bench_local(|| (0..CASES).map(events).sum::<usize>());
}

/// One message climbs the default retry ladder, which takes 4 h 46 min.
#[divan::bench(sample_count = 5)]
fn default_retry_ladder(bencher: Bencher) {
    let found = Scenario::find("retries-with-default-delays").expect("it is built in");
    bencher.bench_local(|| Recording::of(&found[0]).expect("the scenario runs").events());
}
