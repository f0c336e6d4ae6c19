//! The simulated world: one turmoil host for the cluster, and one for each consumer process.

mod hosts;
mod network;

use std::collections::BTreeMap;
use std::net::{IpAddr, Ipv4Addr};
use std::rc::Rc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, SystemTime};

use futures_util::FutureExt;
use tokio::sync::oneshot;

use super::embedded::Embedded;
use super::interpreter::Interpreter;
use super::machine::{Machine, RunSettings, World, process_names};
use super::{Cause, length};
use crate::cluster::Model;
use crate::consumer::Policy;
use crate::history::Recorder;
use crate::host::EnvError;
use crate::names::Name;
use crate::net::{Clock, MemoryNetwork, Spawner, Tasks};
use crate::scenario::{Declaration, Scenario, Span};
use hosts::Hosts;
use network::{ClusterNetwork, Fabric, SimLink};

const FINE_TICK: Span = Span::millis(100);
/// A round trip takes two ticks, and must stay well below the 3 s at which requests time out.
const COARSE_TICK: Span = Span::millis(250);
const LONG_SCENARIO: Duration = Duration::from_secs(20 * 60);
/// 2024-01-01.
const EPOCH: Duration = Duration::from_secs(1_704_067_200);
const CLUSTER_IP: IpAddr = IpAddr::V4(Ipv4Addr::new(10, 0, 0, 1));
const FIRST_MACHINE_IP: Ipv4Addr = Ipv4Addr::new(10, 0, 1, 1);

pub fn tick(scenario: &Scenario) -> Span {
    let is_long = || length::estimate(scenario, &Declaration::complete()) >= LONG_SCENARIO;
    scenario.tick.unwrap_or_else(|| if is_long() { COARSE_TICK } else { FINE_TICK })
}

pub fn run(
    scenario: &Scenario,
    policy_of: impl Fn(&str) -> fn() -> Rc<dyn Policy>,
    recorder: &Recorder,
    cancel: &AtomicBool,
) -> Result<(), Cause> {
    let (names, tick_ms) = (process_names(scenario), tick(scenario).as_millis());
    let hosts = Hosts::new(1 + names.len(), tick_ms);
    let clock = Clock::simulated(EPOCH, hosts.time.clone());
    let jitter = jitter_seed(scenario, recorder.history().header.seed);
    let fabric = Rc::new(Fabric::default());
    let machine = |(index, name): (_, Name)| {
        let (tasks, loopback) = (Tasks::default(), Rc::new(MemoryNetwork::default()));
        let spawner = tasks.spawner();
        let launcher = Embedded::new(
            index,
            policy_of(&name),
            loopback.clone(),
            clock.clone(),
            spawner.clone(),
        );
        let link = Rc::new(SimLink::new(fabric.clone(), machine_ip(index), clock.clone()));
        ((name, Machine { spawner, loopback, link, launcher: Box::new(launcher) }), tasks)
    };
    let (machines, machine_tasks): (_, Vec<_>) = names.into_iter().enumerate().map(machine).unzip();

    // The cluster's host takes the first turn at each tick, so a command is obeyed within its tick.
    let mut sim = simulator(jitter);
    let (tasks, network) = (Tasks::default(), ClusterNetwork::new(fabric.clone()));
    let play = play(scenario.clone(), recorder.clone(), network, clock, tasks.spawner(), machines);
    let cluster = hosts.clone().run(0, tasks.run_until(play));
    let (sender, mut outcome) = oneshot::channel();
    sim.client(CLUSTER_IP, cluster.map(|outcome| sender.send(outcome).or(Ok(()))));
    for (index, tasks) in machine_tasks.into_iter().enumerate() {
        sim.client(
            machine_ip(index),
            hosts.clone().run(1 + index, tasks).map(|never| match never {}),
        );
    }

    while !cancel.load(Ordering::Relaxed) {
        // No host returns an error, so this is a task's panic.
        sim.step().map_err(|panic| Cause::Panic(panic.to_string()))?;
        if let Ok(outcome) = outcome.try_recv() {
            return Ok(outcome?);
        }
        let is_quiet = fabric.is_quiet(&sim);
        fabric.apply_latencies(&sim, tick_ms, spread(jitter));
        hosts.next_tick(is_quiet);
    }
    Err(Cause::Cancelled)
}

fn machine_ip(index: usize) -> IpAddr {
    Ipv4Addr::from_bits(FIRST_MACHINE_IP.to_bits() + index as u32).into()
}

/// A case's seed made its scenario, which says for itself whether it has jitter. So a saved case
/// runs as it did when it was saved.
fn jitter_seed(scenario: &Scenario, seed_of_run: u64) -> Option<u64> {
    let of_run = Some(seed_of_run).filter(|&seed| seed != 0 && scenario.seed().is_none());
    scenario.jitter.map(u64::from).or(of_run)
}

/// How much longer than the least a segment may take.
fn spread(jitter: Option<u64>) -> Duration {
    jitter.map_or(Duration::ZERO, |_| network::STEP)
}

fn simulator(jitter: Option<u64>) -> turmoil::Sim<'static> {
    let sim = turmoil::Builder::new()
        .epoch(SystemTime::UNIX_EPOCH + EPOCH)
        .rng_seed(jitter.unwrap_or(0))
        .tick_duration(network::STEP)
        .simulation_duration(Duration::MAX)
        .min_message_latency(network::STEP)
        .max_message_latency(network::STEP + spread(jitter))
        // It also bounds the connections that wait to be accepted, and passing that is a panic.
        .tcp_capacity(1 << 20)
        .build();
    // Latency is exponential, and cut off at the most. At this rate, 37% of segments reach that.
    sim.set_message_latency_curve(1.0);
    sim
}

async fn play(
    scenario: Scenario,
    recorder: Recorder,
    network: ClusterNetwork,
    clock: Clock,
    spawner: Spawner,
    machines: BTreeMap<Name, Machine>,
) -> Result<(), EnvError> {
    let (network, generation) = (Rc::new(network), recorder.history().header.generation);
    let model = Model::start(network.clone(), clock.clone(), &spawner, &scenario, generation);
    let cluster = Rc::new(model.await?);
    let world =
        World { clock, spawner, network, cluster, machines, run_settings: RunSettings::default() };
    let interpreter = Interpreter::new(&scenario, world, &recorder)?;
    interpreter.set_up().await?;
    interpreter.run().await
}
