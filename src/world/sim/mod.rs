//! The simulated world: one turmoil host for the cluster, and one for each consumer process.

mod network;

use std::cell::Cell;
use std::net::{IpAddr, Ipv4Addr};
use std::rc::Rc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, SystemTime};

use super::cluster::Model;
use super::embedded::Embedded;
use super::host::EnvError;
use super::interpreter::Interpreter;
use super::machine::{Machine, Terms, World, process_names};
use super::{Cause, length};
use crate::consumer::Policy;
use crate::history::Recorder;
use crate::names::Name;
use crate::net::{Clock, MemoryNetwork, Spawner, Tasks};
use crate::scenario::{Declaration, Scenario, Span};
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
    policy: fn() -> Rc<dyn Policy>,
    recorder: &Recorder,
    cancel: &AtomicBool,
) -> Result<(), Cause> {
    let mut sim = simulator(tick(scenario), recorder.history().header.seed);
    let clock = Clock::new(EPOCH, 1, || turmoil::sim_elapsed().unwrap_or_default());
    let fabric = Rc::new(Fabric::default());
    let mut machines = Vec::new();
    let mut hosts = Vec::new();
    for (index, name) in process_names(scenario).into_iter().enumerate() {
        let ip = Ipv4Addr::from_bits(FIRST_MACHINE_IP.to_bits() + index as u32).into();
        let (tasks, loopback) = (Tasks::default(), Rc::new(MemoryNetwork::default()));
        let spawner = tasks.spawner();
        let launcher =
            Embedded::new(index, policy, loopback.clone(), clock.clone(), spawner.clone());
        let link = Rc::new(SimLink::new(fabric.clone(), ip));
        machines.push((name, Machine { spawner, loopback, link, launcher: Box::new(launcher) }));
        hosts.push((ip, tasks));
    }

    // The cluster's host takes the first turn at each tick, so a command is obeyed within its tick.
    let outcome = Rc::new(Cell::new(None));
    let tasks = Tasks::default();
    let network = ClusterNetwork::new(fabric.clone());
    let play = play(scenario.clone(), recorder.clone(), network, clock, tasks.spawner(), machines);
    let result = outcome.clone();
    sim.client(CLUSTER_IP, async move {
        result.set(Some(tasks.run_until(play).await));
        Ok(())
    });
    for (ip, tasks) in hosts {
        sim.client(ip, async move { match tasks.await {} });
    }

    while !cancel.load(Ordering::Relaxed) {
        // No host returns an error, so this is a task's panic.
        sim.step().map_err(|panic| Cause::Panic(panic.to_string()))?;
        if let Some(outcome) = outcome.take() {
            return Ok(outcome?);
        }
        fabric.apply_latencies(&sim);
    }
    Err(Cause::Cancelled)
}

fn simulator(tick: Span, seed: u64) -> turmoil::Sim<'static> {
    turmoil::Builder::new()
        .epoch(SystemTime::UNIX_EPOCH + EPOCH)
        .rng_seed(seed)
        .tick_duration(tick.0)
        .simulation_duration(Duration::MAX)
        .min_message_latency(network::LEAST_LATENCY)
        .max_message_latency(network::LEAST_LATENCY)
        // It also bounds the connections that wait to be accepted, and passing that is a panic.
        .tcp_capacity(1 << 20)
        .build()
}

async fn play(
    scenario: Scenario,
    recorder: Recorder,
    network: ClusterNetwork,
    clock: Clock,
    spawner: Spawner,
    machines: Vec<(Name, Machine)>,
) -> Result<(), EnvError> {
    let (network, generation) = (Rc::new(network), recorder.history().header.generation);
    let model =
        Model::start(network.clone(), clock.clone(), &spawner, &scenario.broker, generation);
    let (cluster, machines) = (Rc::new(model.await?), machines.into_iter().collect());
    let world = World { clock, spawner, network, cluster, machines, terms: Terms::default() };
    let interpreter = Interpreter::new(&scenario, world, &recorder)?;
    interpreter.set_up().await?;
    interpreter.run().await
}
