"""On a cluster of two worker processes, results equal those of one machine."""

import shutil

import pyarrow as pa
import pyarrow.dataset
import pytest

import tracekit
import tracekit.dask
from recorded import TESTDATA, case, each_case, rows

pytestmark = pytest.mark.usefixtures("client")

TABLES = ["locations", "calls", "messages", "collectives", "states", "metrics"]
RING = case("otf2/made-ring")
# pyarrow raises the damage that it meets in the middle of a stream.
DAMAGE = (tracekit.Error, pa.ArrowInvalid)


def computed(frame, like):
    return pa.Table.from_pandas(frame.compute(), schema=like.schema, preserve_index=False)


@each_case("otf2", "tau")
def test_messages_joined_across_partitions_are_the_matched_ones(case):
    expected = pa.table(tracekit.open(case.path).table("messages"))
    assert rows(computed(tracekit.dask.open(case.path, partitions=3).table("messages"), expected)) == rows(expected)


@pytest.mark.parametrize("name", ["otf2/made-recursive", "otf2/made-gpu-stream", "otf2/eztrace-zoo", "tau/tau-threads"])
def test_the_profile_is_that_of_one_machine(name):
    profile = tracekit.dask.open(case(name).path).profile().compute()
    regions = tracekit.open(case(name).path).profile()["regions"]
    fields = ["calls", "inclusive_ns", "exclusive_ns"]
    assert profile.to_dict("index") == {
        region["name"]: {field: region[field] for field in fields} for region in regions
    }


@pytest.mark.parametrize("name", ["otf2/eztrace-split", "otf2/eztrace-halo", "tau/tau-limits", "tau/tau-collectives"])
def test_parquet_has_the_rows_of_one_machine(name, tmp_path):
    trace = tracekit.open(case(name).path)
    unmatched = tracekit.dask.open(case(name).path, partitions=2).to_parquet(tmp_path / "out")
    assert unmatched == {field: trace.message_matrix()[field] for field in ["unmatched_sends", "unmatched_receives"]}
    assert [path.name for path in tmp_path.iterdir()] == ["out"]
    for table in TABLES:
        written, expected = pyarrow.dataset.dataset(tmp_path / "out" / table).to_table(), pa.table(trace.table(table))
        assert written.schema.equals(expected.schema)
        assert written.schema.metadata[b"tracekit.schema"] == b"1"
        assert rows(written) == rows(expected)


@pytest.mark.parametrize("folder", ["chrome/gloo-4-ranks", "nsys/nsys-split"])
def test_a_folder_of_ranks_has_the_rows_of_one_machine(folder):
    trace, spread = tracekit.open(TESTDATA / folder), tracekit.dask.open(TESTDATA / folder, partitions=2)
    assert pa.table(trace.table("collectives")).num_rows > 0
    for table in ["calls", "messages", "collectives", "paths"]:
        expected = pa.table(trace.table(table))
        assert rows(computed(spread.table(table), expected)) == rows(expected)


def with_last_rank_damaged(name, folder):
    """Copies a trace of four ranks, and returns the file of rank 3, whose middle is now nonsense."""
    shutil.copytree(TESTDATA / name, folder)
    (events,) = [*folder.glob("*/3.evt"), *folder.glob("tautrace.3.*")]
    data = bytearray(events.read_bytes())
    if events.suffix == ".evt":
        del data[len(data) // 2 :]
    else:
        # The time is the last of a TAU record's three words.
        middle = len(data) // 48 * 24
        data[middle + 16 : middle + 24] = b"\xff" * 8
    events.write_bytes(data)
    return events


@pytest.mark.parametrize(
    ("name", "table", "rank"),
    [
        ("otf2/made-ring", "calls", "rank"),
        ("otf2/made-ring", "collectives", "rank"),
        ("otf2/made-ring", "sends", "sender"),
        ("otf2/made-ring", "receives", "receiver"),
        ("tau/tau-halo", "calls", "rank"),
    ],
)
def test_a_partition_reads_only_the_events_of_its_ranks(name, table, rank, tmp_path):
    damaged = with_last_rank_damaged(name, tmp_path / "trace")
    frame = tracekit.dask.open(tmp_path / "trace", partitions=2).table(table)
    assert set(frame.partitions[0].compute()[rank]) == {0, 1}
    with pytest.raises(DAMAGE, match=damaged.name):
        frame.partitions[1].compute()


def test_a_failed_export_leaves_no_output(tmp_path):
    with_last_rank_damaged("otf2/made-ring", tmp_path / "trace")
    with pytest.raises(DAMAGE):
        tracekit.dask.open(tmp_path / "trace", partitions=1).to_parquet(tmp_path / "out", tables=["calls"])
    assert [path.name for path in tmp_path.iterdir()] == ["trace"]


def test_both_workers_take_part(client):
    calls = client.persist(tracekit.dask.open(RING.path).table("calls"))
    assert len(calls) == sum(count for count, _ in RING.expected["regions"].values())
    assert len({worker for workers in client.who_has(calls).values() for worker in workers}) == 2


def test_what_cannot_be_distributed_is_refused(tmp_path):
    with pytest.raises(ValueError, match="not split by rank"):
        tracekit.dask.open(case("paraver/extrae-halo").path)
    with pytest.raises(ValueError, match="the tables are"):
        tracekit.dask.open(RING.path).table("events")
    with pytest.raises(FileExistsError):
        tracekit.dask.open(RING.path).to_parquet(tmp_path)
