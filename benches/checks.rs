//! How fast the checks judge, and how much memory they take.

mod churn;

use churn::{BROADCASTING, CONCURRENT, ORDERLY, ROUNDS, churn};
use divan::Bencher;
use divan::counter::ItemsCount;
use hotfire::bench::Recording;
use mimalloc::MiMalloc;

/// The binary's allocator.
#[global_allocator]
static ALLOCATOR: divan::AllocProfiler<MiMalloc> = divan::AllocProfiler::new(MiMalloc);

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
    judge(bencher, &[churn(CONCURRENT, rounds)]);
}

#[divan::bench(args = ROUNDS, sample_count = 5)]
fn orderly_rounds(bencher: Bencher, rounds: usize) {
    judge(bencher, &[churn(ORDERLY, rounds)]);
}

#[divan::bench(args = ROUNDS, sample_count = 5)]
fn broadcasting_rounds(bencher: Bencher, rounds: usize) {
    judge(bencher, &[churn(BROADCASTING, rounds)]);
}
