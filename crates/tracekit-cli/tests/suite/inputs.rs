//! What the command says about its inputs.

use crate::support::{run, words};

#[test]
fn info_says_where_its_duration_comes_from() {
    assert!(words("info @paraver/extrae-halo").contains("duration 373.3 ms, as declared"));
    assert!(words("info @chrome/made-gpu").contains("duration 3.000 ms, from the first event to the last"));
}

#[test]
fn output_is_named_after_a_folder_of_ranks_or_the_one_file() {
    let folder = tempfile::tempdir().unwrap();
    for (input, output) in [("made-gpu", "made-gpu.cubex"), ("gloo-4-ranks/rank0.json.gz", "rank0.cubex")] {
        run(folder.path(), &format!("convert @chrome/{input} --to cube"), 0);
        assert!(folder.path().join(output).is_file(), "{output}");
    }
}
