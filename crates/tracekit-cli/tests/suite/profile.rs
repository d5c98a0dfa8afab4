//! `profile` and `messages` on recorded hybrid runs. The programs that were traced give the expected values.

use serde_json::{Value, json};

use crate::support::{json, words};

fn row<'a>(rows: &'a Value, field: &str, ending: &str) -> &'a Value {
    let matches = |row: &&Value| row[field].as_str().is_some_and(|text| text.ends_with(ending));
    rows.as_array().unwrap().iter().find(matches).unwrap_or_else(|| panic!("no {ending} in {rows}"))
}

#[test]
fn shares_are_of_all_thread_time_and_not_of_the_time_in_calls() {
    let text = words("profile @paraver/extrae-halo");
    assert!(text.starts_with("Shares are of") && text.contains("the time of 8 threads"), "{text}");
    assert!(text.contains("of it is outside any region"), "{text}");
}

#[test]
fn host_and_device_time_are_kept_apart() {
    let text = words("profile @small/cuda-scorep");
    let (hosts, devices) = text.split_once("On the GPUs.").unwrap();
    assert!(hosts.contains("152.0 ms 76.0% 152.0 ms 2 1.00 0 cudaDeviceSynchronize"), "{hosts}");
    assert!(!hosts.contains("saxpy") && devices.contains("152.0 ms 100.0% 152.0 ms 2 1.00 0 saxpy"), "{text}");
}

#[test]
fn kernels_that_overlap_keep_their_lengths_and_the_device_has_their_union() {
    let profile = json("profile @small/overlapping-kernels");
    let lengths = ["k1", "k2"].map(|kernel| row(&profile["regions"], "name", kernel)["inclusive_ns"].clone());
    assert_eq!(lengths, [3776, 2000]);
    assert_eq!([&profile["devices"][0]["kernels"], &profile["devices"][0]["kernel_ns"]], [2, 4000]);
}

/// The threads of each rank spend 16, 48 and 80 ms in `relax`.
#[test]
fn imbalance_among_threads_shows_where_the_ranks_are_even() {
    assert!(words("profile @otf2/scorep-omp-imbalance").contains("48 1.00 1 1.66 relax"));
    let profile = json("profile @otf2/scorep-omp-imbalance --by-thread");
    let rows = profile["by_thread"].as_array().unwrap().iter().filter(|row| row["name"] == "relax" && row["rank"] == 0);
    let milliseconds: Vec<_> = rows.map(|row| row["exclusive_ns"].as_u64().unwrap() / 1_000_000).collect();
    assert_eq!(milliseconds, [16, 48, 80]);
}

#[test]
fn a_workers_paths_continue_its_masters_and_small_ones_are_folded() {
    let profile = json("profile @otf2/scorep-omp-imbalance --paths");
    let smooth = row(&profile["paths"], "region", "smooth");
    assert_eq!(smooth["path"], json!(["main", "sweep", "!$omp parallel @omp-imbalance.c:12", "smooth"]));
    assert_eq!([&smooth["calls"], &smooth["line"]], [24, 8]);

    let folded = words("profile @otf2/scorep-omp-imbalance --paths");
    assert!(folded.contains("(6 smaller)") && !folded.contains("MPI_Finalize"), "{folded}");
    assert!(words("profile @otf2/scorep-omp-imbalance --paths --fold 0").contains("MPI_Finalize"));
}

/// Four ranks write 330,000 bytes each to one file through MPI, which calls POSIX to do it.
#[test]
fn bytes_of_a_file_count_once_however_many_layers_pass_them_on() {
    let files = &json("profile @otf2/scorep-io")["files"];
    let bytes = |name| ["bytes_written", "bytes_read"].map(|field| row(files, "name", name)[field].clone());
    assert_eq!(bytes("field.dat"), [1_320_000, 220_000]);
    assert_eq!(bytes("rank2.dat"), [3 * 65_536, 2 * 32_768]);
}

#[test]
fn samples_name_the_innermost_function() {
    assert_eq!(json("profile @otf2/scorep-sampled")["samples"][0], json!({"name": "kernel", "count": 132}));
}

#[test]
fn messages_mention_what_moves_without_being_one() {
    let text = words("messages @otf2/scorep-rma-fence");
    assert!(text.contains("48 one-sided transfers") && text.contains("Collectives are not among"), "{text}");
}
