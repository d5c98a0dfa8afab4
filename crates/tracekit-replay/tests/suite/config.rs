use std::fs;

use crate::support::*;
use tracekit_core::{Place, Result};
use tracekit_replay::Network;
use tracekit_testkit::{Script, testdata};

const CONFIG: &str = r#"#DIMEMAS_CONFIGURATION
"wide area network information" {"", 1, 0, 4, 0.0, 0.0, 1};;
"environment information" {"a, b", 0, "", 2, 953.67431640625, 0, 1};;
"multi node information" {0, 2, "", 2, 1.0, 0.0, 0.0, 0, 0, 0, 1e-8, 0, 0, 0.0};;
"predefined mapping information" {"2 TASKS_PER_NODE"};;
"configuration files" {"", "", "table.txt", ""};;
"#;
const TABLE: &str = "Policy: FIFO\nMachine globalop: 0 11 LIN 2MAX CTE MIN\n";

fn read(config: &str, table: &str) -> Result<Network> {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("table.txt"), table).unwrap();
    fs::write(folder.path().join("machine.cfg"), config).unwrap();
    Network::from_dimemas_config(folder.path().join("machine.cfg"))
}

fn changed(from: &str, to: &str) -> Result<Network> {
    assert!(CONFIG.contains(from));
    read(&CONFIG.replace(from, to), TABLE)
}

/// Ranks 0 and 1 send each other 100 bytes.
fn exchange() -> Script {
    (0..2).fold(Script::with_ranks(4), |script, rank| {
        script.rank(rank, |r| r.send((0, 0), 1 - rank, 0, 100).recv((0, 0), 1 - rank, 0, 100))
    })
}

#[test]
fn bandwidth_is_in_mebibytes_and_the_table_prices_collectives() {
    let script = (0..4).fold(Script::with_ranks(4), |script, rank| {
        script.rank(rank, |r| r.collective((0, 0), "MPI_Allreduce", None, 50, None))
    });
    assert_eq!(ends(&script, &read(CONFIG, TABLE).unwrap()), [(10 + 100) + (10 + 50); 4]);
}

#[test]
fn each_mapping_places_the_ranks() {
    let listed = r#""mapping information" {"x.dim", 4, [4] {1, 0, 0, 1}}"#;
    for (from, to, end) in [
        ("2 TASKS_PER_NODE", "FILL_NODES", 0),
        ("\"2 TASKS_PER_NODE", "\"x.dim\", \"INTERLEAVED", 110),
        (r#""predefined mapping information" {"2 TASKS_PER_NODE"}"#, listed, 110),
    ] {
        assert_eq!(ends(&exchange(), &changed(from, to).unwrap())[0], end, "{to}");
    }
}

#[test]
fn half_duplex_links_carry_one_direction_at_a_time() {
    let apart = CONFIG.replace("2 TASKS_PER_NODE", "INTERLEAVED");
    let with_links = |links| read(&apart.replace("1e-8, 0, 0", links), TABLE).unwrap();
    assert_eq!(ends(&exchange(), &with_links("1e-8, 1, 1"))[..2], [110, 110]);
    assert_eq!(ends(&exchange(), &with_links("1e-8, 1, 0"))[..2], [210, 110]);
    let inside = changed("0.0, 0.0, 0, 0, 0,", "0.0, 953.67431640625, 0, 0, 1,").unwrap();
    assert_eq!(ends(&exchange(), &inside)[..2], [200, 100]);
}

#[test]
fn files_as_editors_save_them_read_the_same() {
    let edits: [fn(&str) -> String; 7] = [
        |text| text.replace('\n', "\r\n"),
        |text| text.replace('\n', "\r"),
        |text| format!("\u{feff}{text}"),
        |text| format!("\n{}", text.replace('\n', " \t\n\n  ")),
        |text| text.trim_end().to_owned(),
        |text| text.to_lowercase(),
        |text| text.replacen('\n', "\n/* one\n \"two\" {3};;\n*/ /* four */\n# five\n", 1),
    ];
    for edit in edits {
        assert_eq!(read(&edit(CONFIG), &edit(TABLE)).unwrap(), read(CONFIG, TABLE).unwrap(), "{:?}", edit(CONFIG));
    }
}

#[test]
fn what_is_not_modelled_is_refused_by_name_and_line() {
    let other_node = r#""node information" {0, "", 2, 2.0, 0.0, 0.0, 0, 0, 0, 1e-8, 0, 0, 0.0};;"#;
    for (from, to, line, name) in [
        (r#"{"", 1, 0, 4"#, r#"{"", 2, 0, 4"#, 2, "several machines"),
        (r#"{"", "", "table"#, r#"{"rr.txt", "", "table"#, 6, "scheduler file"),
        ("\"predefined", "\"accelerator node information\" {0};;\n\"predefined", 5, "accelerator node"),
        ("\"predefined", &format!("{other_node}\n\"predefined"), 5, "nodes that differ"),
        ("2, 1.0, 0.0", "2, -1.0, 0.0", 4, "CPU ratio"),
        ("1e-8, 0, 0, 0.0", "0,0, 0, 0, 0.0", 4, "too many fields"),
        ("#DIMEMAS_CONFIGURATION", "ConfigFile.Version: 3.4", 1, "not a Dimemas configuration"),
    ] {
        let error = changed(from, to).unwrap_err();
        assert!(error.message().contains(name), "{error}");
        assert_eq!(error.place(), Some(Place::Line(line)), "{error}");
    }
    let error = read(CONFIG, "\nFlight time: 0 0.1").unwrap_err().to_string();
    assert!(error.ends_with("table.txt:2: not modelled: `Flight time: 0 0.1`"), "{error}");
    assert!(changed("table.txt", "lost.txt").unwrap_err().message().contains("lost.txt"));
}

#[test]
fn a_machine_too_small_for_the_trace_is_refused() {
    for (mapping, problem) in [("1 TASKS", "need 4 nodes"), ("4 TASKS", "sharing processors")] {
        let error = compile(&exchange()).replay(&changed("2 TASKS", mapping).unwrap()).unwrap_err();
        assert!(error.message().contains(problem), "{error}");
    }
}

#[test]
fn a_file_cut_anywhere_is_read_or_refused() {
    let refused = (0..CONFIG.len()).filter(|&length| read(&CONFIG[..length], TABLE).is_err()).count();
    assert!(refused > CONFIG.len() * 9 / 10);
}

#[test]
fn the_configuration_of_basic_analysis_is_the_ideal_network() {
    assert!(Network::from_dimemas_config(testdata("paraver/extrae-halo/ideal.cfg")).unwrap().is_ideal());
}
