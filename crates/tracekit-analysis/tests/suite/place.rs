use proptest::prelude::*;
use tracekit_analysis::{Launcher, Placement, messages, place};
use tracekit_core::{Progress, Result};
use tracekit_testkit::{Script, proptest_config, with_threads};

/// Each link is one message: sender, receiver and bytes. The script's hosts hold two ranks each.
fn script(ranks: u32, links: &[(u32, u32, u64)]) -> Script {
    let mut script = Script::with_ranks(ranks as usize);
    for (time, &(sender, receiver, bytes)) in (0..).zip(links) {
        script.thread(sender, 0).send((time, time), receiver, 0, bytes);
        script.thread(receiver, 0).recv((time, time), sender, 0, bytes);
    }
    script
}

fn advise(script: &Script, ranks_per_node: Option<u32>) -> Result<Placement> {
    place(&script.definitions, messages(&script.timeline())?, ranks_per_node, &Progress::default())
}

/// One byte to the next cell along each axis. Cell `c` is rank `c * step % ranks`.
fn grid(lengths: &[u32], step: u32) -> Script {
    let ranks = lengths.iter().product();
    let mut links = Vec::new();
    let mut stride = 1;
    for length in lengths {
        let cells = (0..ranks).filter(|cell| cell / stride % length + 1 < *length);
        links.extend(cells.map(|cell| (cell * step % ranks, (cell + stride) * step % ranks, 1)));
        stride *= length;
    }
    script(ranks, &links)
}

#[test]
fn a_grid_is_cut_into_blocks() -> Result<()> {
    // Blocks of 3 x 3, and of 2 x 2 x 2.
    assert_eq!(advise(&grid(&[15, 9], 1), Some(9))?.off_node_bytes, 4 * 9 + 2 * 15);
    assert_eq!(advise(&grid(&[6, 6, 4], 1), Some(8))?.off_node_bytes, 2 * 24 + 2 * 24 + 36);
    Ok(())
}

#[test]
fn a_grid_whose_ranks_are_scattered_comes_near_its_blocks() -> Result<()> {
    let best = 6 * 16;
    let placement = advise(&grid(&[16, 16], 101), Some(16))?;
    assert!(placement.off_node_bytes <= best + best / 10, "{placement:?}");
    Ok(())
}

#[test]
fn heavy_partners_share_a_node_and_the_node_with_room_is_last() -> Result<()> {
    let placement = advise(&script(5, &[(0, 1, 1), (1, 3, 100), (4, 2, 50), (2, 2, 999)]), Some(2))?;
    assert_eq!(placement.order, [1, 3, 2, 4, 0]);
    assert_eq!((placement.bytes, placement.off_node_bytes_before, placement.off_node_bytes), (151, 150, 1));
    Ok(())
}

#[test]
fn with_nothing_to_gain_the_order_stays() -> Result<()> {
    for (script, ranks_per_node) in [(grid(&[8], 1), 4), (grid(&[8], 3), 8), (grid(&[8], 3), 1), (script(8, &[]), 2)] {
        let placement = advise(&script, Some(ranks_per_node))?;
        assert!(placement.order.is_sorted() && placement.summary.contains("nothing to gain"), "{placement:?}");
    }
    Ok(())
}

#[test]
fn the_recorded_hosts_give_the_size_of_a_node_and_are_compared() -> Result<()> {
    let mut script = script(4, &[(0, 2, 7), (1, 3, 7), (0, 1, 1)]);
    for (rank, process) in script.definitions.processes.iter_mut().enumerate() {
        process.host = rank % 2;
    }
    let placement = advise(&script, None)?;
    assert_eq!((placement.ranks_per_node, placement.off_node_bytes_recorded), (2, Some(1)));
    assert!(placement.summary.ends_with("placed as well already."), "{}", placement.summary);
    assert!(advise(&grid(&[2], 1), None).is_err_and(|error| error.message().contains("one host")));
    Ok(())
}

#[test]
fn each_launcher_gets_the_same_placement() -> Result<()> {
    let placement = advise(&script(3, &[(0, 2, 9)]), Some(2))?;
    let slurm = |hosts: &[&str]| Launcher::Slurm { hosts: hosts.iter().map(|&host| host.to_owned()).collect() };
    assert_eq!(placement.for_launcher(&Launcher::CrayMpich)?, "0,2\n1\n");
    assert_eq!(placement.for_launcher(&slurm(&["a", "b", "spare"]))?, "a\nb\na\n");
    let rankfile = placement.for_launcher(&Launcher::OpenMpi { cores_per_rank: Some(4) })?;
    assert_eq!(rankfile, "rank 0=+n0 slot=0-3\nrank 1=+n1 slot=0-3\nrank 2=+n0 slot=4-7\n");
    for hosts in [&["a"][..], &["a", "a"], &["a", "n[1-2]"]] {
        assert!(placement.for_launcher(&slurm(hosts)).is_err(), "{hosts:?}");
    }
    Ok(())
}

fn any_links() -> impl Strategy<Value = (u32, Vec<(u32, u32, u64)>)> {
    (1..70_u32).prop_flat_map(|ranks| {
        let bytes = prop_oneof![20 => 0..1000_u64, 1 => Just(u64::MAX / 512)];
        (Just(ranks), prop::collection::vec((0..ranks, 0..ranks, bytes), 0..150))
    })
}

proptest! {
    #![proptest_config(proptest_config(48))]

    #[test]
    fn the_order_holds_each_rank_and_is_never_worse((ranks, links) in any_links(), ranks_per_node in 1..12_u32) {
        let script = script(ranks, &links);
        let placement = with_threads(1, || advise(&script, Some(ranks_per_node)))?;
        let mut sorted = placement.order.clone();
        sorted.sort_unstable();
        prop_assert_eq!(sorted, Vec::from_iter(0..ranks));
        let node_of = placement.node_of_rank();
        let crossing = links.iter().filter(|link| node_of[link.0 as usize] != node_of[link.1 as usize]);
        prop_assert_eq!(placement.off_node_bytes, crossing.map(|link| link.2).sum::<u64>());
        prop_assert!(placement.off_node_bytes <= placement.off_node_bytes_before);
        prop_assert_eq!(with_threads(3, || advise(&script, Some(ranks_per_node)))?, placement);
    }
}
