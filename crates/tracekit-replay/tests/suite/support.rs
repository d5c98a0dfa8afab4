use std::time::Duration;

use tracekit_replay::{Network, Program, Replay, ReplayOptions};
use tracekit_testkit::Script;

/// The smallest rendezvous message.
pub const LARGE: u64 = 32768;

/// A network on which a byte takes a nanosecond.
pub fn network(latency_ns: u64) -> Network {
    Network::new(Duration::from_nanos(latency_ns), 1e9)
}

pub fn compile(script: &Script) -> Program {
    Program::compile(&script.timeline(), &ReplayOptions::default()).expect("a trace that replays")
}

pub fn replay(script: &Script, network: &Network) -> Replay {
    compile(script).replay(network).expect("a valid network")
}

pub fn ends(script: &Script, network: &Network) -> Vec<u64> {
    replay(script, network).ranks.iter().map(|rank| rank.end_ns).collect()
}

pub fn ideal_ends(script: &Script) -> Vec<u64> {
    ends(script, &Network::ideal())
}

/// The message of the finding with this code, or nothing.
pub fn finding(replay: &Replay, code: &str) -> String {
    replay.findings.iter().filter(|finding| finding.code == code).map(|finding| finding.message.as_str()).collect()
}

#[track_caller]
pub fn assert_close<const N: usize>(found: [f64; N], expected: [f64; N]) {
    assert!(found.iter().zip(expected).all(|(found, expected)| (found - expected).abs() < 1e-12), "{found:?}");
}
