//! What the page's script is given about one run.

use std::collections::BTreeSet;

use serde::Serialize;
use tracekit_core::{Definitions, Finding};

use crate::Subject;
use crate::analyses::{Analyses, Timelines};
use crate::conclusions::{Conclusion, conclusions};
use crate::tables::{EfficiencyTables, IterationTable, ProfileTables, RankTables, WaitTables};
use crate::text::{clip, duration};
use crate::usage::OverTime;

#[derive(Serialize)]
pub(crate) struct Page<'a> {
    title: String,
    facts: Vec<(&'static str, String)>,
    conclusions: Vec<Conclusion>,
    run_ns: u64,
    /// Whether the conclusions name one.
    has_root_cause: bool,
    #[serde(flatten)]
    efficiency: EfficiencyTables,
    /// Why there are no efficiencies.
    no_factors: Option<String>,
    timelines: &'a Timelines,
    over_time: Option<OverTime>,
    iterations: Option<IterationTable>,
    #[serde(flatten)]
    profile: ProfileTables,
    #[serde(flatten)]
    waits: WaitTables,
    #[serde(flatten)]
    ranks: RankTables,
    findings: Vec<Finding>,
}

impl<'a> Page<'a> {
    pub(crate) fn new(definitions: &Definitions, subject: &Subject, analyses: &'a Analyses) -> Self {
        let replay =
            analyses.replay.as_ref().ok().filter(|replay| !analyses.is_empty() && !replay.factors().is_empty());
        let no_factors = match &analyses.replay {
            Err(reason) => Some(format!("The efficiencies need a replay on an ideal network, but {reason}.")),
            Ok(_) if replay.is_none() => Some("There is no recorded time to take efficiencies over.".to_owned()),
            Ok(_) => None,
        };
        // Where GPUs do the work, how much their hosts compute says little.
        let judged_by_threads = replay.filter(|_| analyses.profile.devices.is_empty());
        Self {
            title: subject.title(),
            facts: facts(definitions, subject, analyses),
            conclusions: conclusions(definitions, analyses),
            run_ns: analyses.run_ns(),
            has_root_cause: analyses.root_cause.is_some(),
            efficiency: EfficiencyTables::new(definitions, replay, &analyses.names),
            no_factors,
            timelines: &analyses.timelines,
            over_time: judged_by_threads.and_then(|replay| analyses.usage.over_time(analyses.span, replay.threads)),
            iterations: IterationTable::new(&analyses.iterations),
            profile: ProfileTables::new(&analyses.profile, &analyses.names),
            waits: WaitTables::new(&analyses.waits, &analyses.names),
            ranks: RankTables::new(&analyses.waits, &analyses.messages),
            findings: analyses.findings.iter().map(|finding| subject.for_mailing(finding)).collect(),
        }
    }
}

fn facts(definitions: &Definitions, subject: &Subject, analyses: &Analyses) -> Vec<(&'static str, String)> {
    let profile = &analyses.profile;
    let all_ranks = definitions.processes.len() as u64;
    let ranks =
        if profile.ranks < all_ranks { format!("{} of {all_ranks}", profile.ranks) } else { all_ranks.to_string() };
    let selected = definitions.processes.iter().filter(|process| process.selected);
    let hosts: BTreeSet<_> = selected.map(|process| process.host).collect();
    let date = definitions.unix_origin_ns.and_then(|ns| jiff::Timestamp::from_nanosecond(ns.into()).ok());
    let facts = [
        ("Run time", Some(duration(analyses.run_ns()))),
        ("Selected from", (definitions.start_ns > 0).then(|| duration(definitions.start_ns))),
        ("Start-up", definitions.excludes_startup.then(|| "excluded".to_owned())),
        ("Ranks", Some(ranks)),
        ("Threads", Some(profile.threads.to_string())),
        ("GPUs", (!profile.devices.is_empty()).then(|| profile.devices.len().to_string())),
        ("Hosts", Some(hosts.len().to_string())),
        ("Recorded", date.map(|date| date.strftime("%Y-%m-%d").to_string())),
        ("Format", subject.format.map(str::to_owned)),
        ("Producer", subject.producer.as_deref().map(clip)),
    ];
    facts.into_iter().filter_map(|(name, value)| Some((name, value?))).collect()
}
