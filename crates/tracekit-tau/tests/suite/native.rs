//! TAU to TAU loses nothing.

use proptest::prelude::*;
use tracekit_core::{Detail, Input};
use tracekit_testkit::{Facts, proptest_config};

use crate::support::{Folder, Layout, Resolved, USUAL, files, open, resolved, sample};

const INIT: &str = "TRACER 0 \"EV_INIT\" none";
const WALL_CLOCK: &str = "TRACER 0 \"WALL_CLOCK\" none";

fn definition() -> impl Strategy<Value = String> {
    let kinds = vec!["EntryExit", "TriggerValue", "par", "none"];
    ("[A-Z]{1,3}( \\| [a-z]{1,3})?", -8..2, "[ -~é]{0,12}", prop::sample::select(kinds))
        .prop_map(|(group, tag, name, kind)| format!("{group} {tag} \"{name}\" {kind}"))
}

/// Any records that are not malformed, even if they make no sense, between the records that open and close a thread.
fn trace() -> impl Strategy<Value = Resolved> {
    let records = prop::collection::vec((0..6_usize, any::<i64>(), prop_oneof![10..20_u64, 10..1_u64 << 52]), 1..20);
    let nodes = prop::collection::vec(prop::collection::vec(records, 1..3), 1..5);
    (prop::collection::vec(definition(), 6), nodes).prop_map(|(definitions, nodes)| {
        let mut trace = Resolved::new();
        for (node, threads) in (0..).zip(nodes) {
            for (thread, records) in (0..).zip(threads) {
                let mut all = vec![(INIT.to_owned(), 3, 10)];
                for (which, value, time) in records {
                    let is_region = definitions[which].ends_with("EntryExit");
                    all.push((definitions[which].clone(), if is_region { value >> 63 | 1 } else { value }, time));
                }
                all.push((WALL_CLOCK.to_owned(), 0, 20));
                trace.insert((node, thread), all);
            }
        }
        trace
    })
}

/// As TAU does, each node numbers its events in the order of their first use.
fn save(trace: &Resolved, layout: Layout) -> Folder {
    let (folder, mut lines) = (Folder::new(), Vec::new());
    for (&(node, thread), records) in trace {
        if thread == 0 {
            lines.clear();
        }
        let mut bytes = Vec::new();
        for (line, parameter, time) in records {
            if !lines.contains(&line) {
                lines.push(line);
            }
            let id = lines.iter().position(|known| *known == line).unwrap() as u32;
            bytes.extend(layout.encode(id, (node, thread), *parameter, *time));
        }
        folder.put(&format!("tautrace.{node}.0.{thread}.trc"), bytes);
        let text: String = lines.iter().enumerate().map(|(id, line)| format!("{id} {line}\n")).collect();
        let comment = "# FunctionId Group Tag \"Name Type\" Parameters";
        folder.put(&format!("events.{node}.edf"), format!("{} dynamic_trace_events\n{comment}\n{text}", lines.len()));
    }
    folder
}

fn copied(from: &std::path::Path, merged: bool) -> Folder {
    let folder = Folder::new();
    open(from).copy_as(&folder.destination(), merged).unwrap();
    folder
}

proptest! {
    #![proptest_config(proptest_config(48))]

    #[test]
    fn any_records_survive_every_layout_and_both_forms(trace in trace(), wide: bool, big_endian: bool) {
        let original = save(&trace, Layout { wide, big_endian });
        prop_assert_eq!(files(&copied(&original.path, false).path), files(&save(&trace, USUAL).path));
        let merged = copied(&original.path, true);
        prop_assert_eq!(&resolved(&merged.path), &trace);
        prop_assert_eq!(files(&copied(&merged.path, true).path), files(&merged.path));
        prop_assert_eq!(&resolved(&copied(&merged.path, false).path), &trace);
    }
}

#[test]
fn a_copy_keeps_the_form_and_the_bytes_of_the_records() {
    for (name, same) in [("tau-threads", "tau-threads"), ("made-ring-32be", "tau-ring-merged")] {
        let copy = Folder::new();
        assert!(open(&sample(name)).copy(&copy.destination()).unwrap().findings.is_empty());
        let records = |folder| files(folder).into_iter().filter(|(name, _)| name.ends_with(".trc")).collect::<Vec<_>>();
        let original = sample(same);
        assert_eq!(records(&copy.path), records(&original));
        assert_eq!(resolved(&copy.path), resolved(&original));
    }
}

#[test]
fn merging_and_unmerging_agree_with_tau_merge() {
    for name in ["tau-threads", "tau-flush"] {
        let (unmerged, merged) = (sample(name), sample(&format!("{name}-merged")));
        let ours = copied(&unmerged, true);
        assert_eq!(resolved(&ours.path), resolved(&merged));
        let times = |folder| files(folder)["tau.trc"].chunks(24).map(|it| it[16..].to_vec()).collect::<Vec<_>>();
        assert_eq!(times(&ours.path), times(&merged));
        let split = copied(&merged, false);
        assert_eq!(resolved(&split.path), resolved(&unmerged));
        let facts = |folder| Facts::of(&open(folder).timeline(Detail::EVERYTHING).unwrap());
        assert_eq!(facts(&split.path), facts(&unmerged));
    }
}
