//! How the checks' time grows with a history. It fails if ten times the events take over twelve times as long.
//!
//! `cargo bench --bench growth` uses histories of its own, and `-- SHORT LONG` compares saved ones.
//! A shared machine changes its speed by more than that margin, so the histories take turns.

mod churn;

use std::hint::black_box;
use std::process::ExitCode;

use churn::{BROADCASTING, CONCURRENT, ORDERLY, ROUNDS, churn};
use hotfire::bench::Recording;

/// The binary's allocator.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const TURNS: usize = 31;
const MOST_GROWTH: f64 = 12.0;

fn main() -> Result<ExitCode, Box<dyn std::error::Error>> {
    let files: Vec<_> = std::env::args().skip(1).filter(|it| it != "--bench").collect();
    let most = if files.is_empty() {
        let growth = |settings| {
            println!("{settings}");
            compare(&ROUNDS.map(|rounds| churn(settings, rounds)))
        };
        [CONCURRENT, ORDERLY, BROADCASTING].map(growth).into_iter().fold(0.0, f64::max)
    } else {
        compare(
            &files.iter().map(|it| Recording::open(it.as_ref())).collect::<Result<Vec<_>, _>>()?,
        )
    };
    Ok(if most > MOST_GROWTH { ExitCode::FAILURE } else { ExitCode::SUCCESS })
}

/// Prints each history's rate, and its time against the one before, scaled to ten times the events.
/// Both are medians over the turns. Returns the highest growth.
fn compare(histories: &[Recording]) -> f64 {
    let longest = histories.iter().map(Recording::events).max().unwrap_or(0);
    let turn = |_| histories.iter().map(|it| seconds_per_event(it, longest)).collect();
    let turns: Vec<Vec<_>> = (0..TURNS).map(turn).collect();
    let mut most = 0.0;
    for (index, history) in histories.iter().enumerate() {
        let rate = 1e-6 / median(turns.iter().map(|turn| turn[index]));
        print!("{:9} events {rate:5.1} million a second", history.events());
        if let Some(shorter) = index.checked_sub(1) {
            let growth = 10.0 * median(turns.iter().map(|turn| turn[index] / turn[shorter]));
            print!("{growth:6.1} times as long");
            most = growth.max(most);
        }
        println!();
    }
    most
}

/// It judges a history over and over, for about so many events in all. A brief timing would slip between
/// the machine's interruptions, and a long one would not. The first judging only fills the processor's caches.
#[expect(clippy::disallowed_methods, reason = "a benchmark measures the wall")]
fn seconds_per_event(history: &Recording, events: usize) -> f64 {
    let times = events / history.events().max(1);
    black_box(history.judge());
    let began = std::time::Instant::now();
    for _ in 0..times {
        black_box(history.judge());
    }
    began.elapsed().as_secs_f64() / (times * history.events()) as f64
}

fn median(values: impl Iterator<Item = f64>) -> f64 {
    let mut values: Vec<_> = values.collect();
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}
