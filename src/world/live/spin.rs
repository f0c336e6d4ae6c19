//! Tells a process that spins from one that has work to do, and from one that the machine starves.
//!
//! A spinning process never sleeps: it has a core, or on a busy machine it waits for one. A starved
//! process waits as much, but uses next to no processor time. A process with a backlog uses as
//! much, but no more than its work explains.

use std::time::Duration;

use crate::client::ThreadTime;

/// On the wall: how long a process has to stay awake.
const SUSTAINED: Duration = Duration::from_secs(3);
/// On the wall: a quiet spell this long ends a stretch. A shorter one is the scheduler's noise.
const BREAK: Duration = Duration::from_millis(400);
/// The share of the wall's time for which a process that never sleeps runs or waits to run.
const AWAKE: f64 = 0.8;
/// The share of a core that a spinning process uses beyond its work, even on a busy machine.
const BURNT: f64 = 0.1;
/// The most work that is carried over a quiet spell, into a stretch that follows.
const MOST_CARRIED: Duration = Duration::from_secs(2);

/// One process between two looks at it.
pub struct Sample<'a> {
    pub wall: Duration,
    pub threads: &'a [ThreadTime],
    /// The processor time that the work which it was given meanwhile may take.
    pub work: Duration,
}

impl Sample<'_> {
    pub fn ran(&self) -> Duration {
        self.threads.iter().map(|thread| thread.ran).sum()
    }

    fn is_busy(&self) -> bool {
        let waited: Duration = self.threads.iter().map(|thread| thread.waited).sum();
        self.ran() + waited >= self.wall.mul_f64(AWAKE) && self.ran() >= self.wall.mul_f64(BURNT)
    }
}

/// A run of samples in which a process was busy.
#[derive(Clone, Copy, Debug, Default)]
pub struct Stretch {
    pub samples: usize,
    pub wall: Duration,
    pub ran: Duration,
    busy: Duration,
    work: Duration,
    /// The length of the quiet spell that it ends with.
    quiet: Duration,
}

#[derive(Default)]
pub struct SpinDetector {
    stretch: Option<Stretch>,
    /// Work that was given outside a stretch, and may not be done yet.
    carried: Duration,
}

impl SpinDetector {
    /// The stretch that ends with `sample`, if the process spun throughout it.
    pub fn add(&mut self, sample: &Sample) -> Option<Stretch> {
        let (is_busy, carried) = (sample.is_busy(), self.carried);
        self.carried = (carried.saturating_sub(sample.wall) + sample.work).min(MOST_CARRIED);
        let begun = is_busy.then(|| Stretch { work: carried, ..Stretch::default() });
        let mut stretch = self.stretch.take().or(begun)?;
        stretch.samples += 1;
        stretch.wall += sample.wall;
        stretch.ran += sample.ran();
        stretch.work += sample.work;
        if is_busy {
            (stretch.busy, stretch.quiet) = (stretch.busy + sample.wall, Duration::ZERO);
        } else {
            stretch.quiet += sample.wall;
        }
        self.stretch = (stretch.quiet < BREAK).then_some(stretch);
        self.stretch.filter(Stretch::is_spin)
    }
}

impl Stretch {
    fn is_spin(&self) -> bool {
        self.busy >= SUSTAINED.max(self.wall.mul_f64(AWAKE))
            && self.ran >= self.work + self.wall.mul_f64(BURNT)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A number of samples of 200 ms, and in each the milliseconds run, waited and given as work.
    type Phase = (usize, u64, u64, u64);

    /// The number of the first sample that shows a spin, counting from 1.
    fn first_spin(phases: &[Phase]) -> Option<usize> {
        let (mut detector, ms) = (SpinDetector::default(), Duration::from_millis);
        let mut samples = phases.iter().flat_map(|phase| std::iter::repeat_n(phase, phase.0));
        let position = samples.position(|&(_, ran, waited, work)| {
            let threads = &[ThreadTime { ran: ms(ran), waited: ms(waited) }];
            detector.add(&Sample { wall: ms(200), threads, work: ms(work) }).is_some()
        });
        position.map(|position| position + 1)
    }

    #[test]
    fn a_core_for_three_seconds_without_work_is_a_spin() {
        assert_eq!(first_spin(&[(100, 200, 0, 10)]), Some(15));
        assert_eq!(first_spin(&[(14, 200, 0, 10), (100, 2, 0, 10)]), None);
    }

    #[test]
    fn a_busy_machine_hides_no_spin_and_makes_none() {
        assert_eq!(first_spin(&[(100, 50, 350, 10)]), Some(15));
        assert_eq!(first_spin(&[(100, 4, 400, 10)]), None);
    }

    #[test]
    fn a_process_that_sleeps_does_not_spin() {
        assert_eq!(first_spin(&[(100, 120, 10, 0)]), None);
        assert_eq!(first_spin(&[(10, 200, 0, 0), (2, 0, 0, 0)].repeat(10)), None);
        assert_eq!(first_spin(&[(1, 200, 0, 0), (1, 0, 0, 0)].repeat(50)), None);
        assert_eq!(first_spin(&[(10, 200, 0, 0), (1, 0, 0, 0)].repeat(10)), Some(16));
    }

    #[test]
    fn work_explains_its_own_time_and_no_more() {
        assert_eq!(first_spin(&[(100, 400, 0, 400)]), None);
        assert_eq!(first_spin(&[(1, 200, 0, 9000), (45, 200, 0, 0)]), None);
        assert!(first_spin(&[(1, 200, 0, 9000), (60, 200, 0, 0)]).is_some());
    }

    #[test]
    fn a_slow_start_is_explained_by_its_command_and_a_later_spin_is_not() {
        assert_eq!(first_spin(&[(1, 0, 0, 2000), (40, 50, 150, 0)]), None);
        assert_eq!(first_spin(&[(1, 0, 0, 2000), (10, 0, 0, 0), (40, 50, 150, 0)]), Some(26));
    }
}
