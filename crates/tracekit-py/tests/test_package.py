import json
import multiprocessing
import os
import pickle
import shutil
import signal
import subprocess
import sys
import sysconfig
import threading
from pathlib import Path

import duckdb
import polars as pl
import pyarrow as pa
import pytest

import tracekit
from recorded import case, each_case

RING = case("otf2/made-ring")
HALO = case("paraver/extrae-halo")
COMMAND = Path(sysconfig.get_path("scripts"), "tracekit")


def command(*arguments, cwd=None):
    return subprocess.run([COMMAND, *arguments], capture_output=True, text=True, cwd=cwd, check=False)


@pytest.fixture
def cut_ring(tmp_path):
    """The event file of rank 2 in a copy of the ring, cut in the middle."""
    shutil.copytree(RING.path.parent, tmp_path / "ring")
    events = tmp_path / "ring/traces/2.evt"
    events.write_bytes(events.read_bytes()[: events.stat().st_size // 2])
    return events


@each_case("otf2", "paraver", "tau", having="pairs")
def test_the_messages_table_has_the_reference_pairs(case):
    messages = tracekit.open(case.path).table("messages")  # noqa: F841 (DuckDB finds it by name)
    pairs = duckdb.sql("SELECT sender, receiver, count(*), sum(bytes) FROM messages GROUP BY ALL ORDER BY ALL")
    assert [list(pair) for pair in pairs.fetchall()] == case.expected["pairs"]


@pytest.mark.parametrize("name", ["locations", "calls", "messages", "collectives", "states", "metrics", "events"])
def test_pyarrow_polars_and_duckdb_take_the_same_table_again_and_again(name):
    table = tracekit.open(HALO.path).table(name)
    arrow = pa.table(table)
    arrow.validate(full=True)
    assert arrow.num_rows > 0
    assert arrow.schema.equals(pa.schema(table), check_metadata=True)
    assert pl.DataFrame(table).to_dicts() == arrow.to_pylist()
    assert duckdb.from_arrow(table).fetchall() == [tuple(row.values()) for row in arrow.to_pylist()]
    assert len(arrow.to_pandas()) == arrow.num_rows


def test_a_table_has_findings_once_it_has_been_read():
    messages = tracekit.open(case("otf2/made-clock-skew").path).table("messages")
    assert messages.findings is None
    pa.table(messages)
    assert "receive-before-send" in [finding["code"] for finding in messages.findings]


@pytest.mark.parametrize(
    ("method", "arguments"),
    [
        (lambda trace: trace.info(), ["info"]),
        (lambda trace: trace.profile(), ["profile"]),
        (lambda trace: trace.profile(by_rank=True), ["profile", "--by-rank"]),
        (lambda trace: trace.message_matrix(), ["messages"]),
        (lambda trace: trace.waits(), ["waits"]),
        (lambda trace: trace.waits(paths=True), ["waits", "--paths"]),
        (lambda trace: trace.profile(paths=True, by_thread=True), ["profile", "--paths", "--by-thread"]),
        (lambda trace: trace.iterations(), ["iterations"]),
        (lambda trace: trace.place(ranks_per_node=4), ["place", "--ranks-per-node", "4"]),
        (lambda trace: trace.select(iterations=range(2, 6)).replay(), ["replay", "--iterations", "2-5"]),
        (
            lambda trace: trace.select(exclude_startup=True, rebase=True).replay(),
            ["replay", "--exclude-startup", "--rebase"],
        ),
        (lambda trace: {"findings": trace.check()}, ["check"]),
        (lambda trace: trace.sync_clocks().message_matrix(), ["messages", "--sync-clocks"]),
        (lambda trace: trace.replay(), ["replay", "--ideal-network"]),
        (
            lambda trace: trace.replay(latency_ns=5000, bandwidth=1e8, eager_limit=1 << 20),
            ["replay", "--latency", "5us", "--bandwidth", "100MB/s", "--eager-limit", "1048576"],
        ),
        (
            lambda trace: trace.select(start_ns=200_000_000, end_ns=300_000_000, ranks=[0, 1, 5]).profile(),
            ["profile", "--start", "200ms", "--end", "300ms", "--ranks", "0-1,5"],
        ),
    ],
)
def test_results_are_what_the_command_prints(method, arguments):
    result = method(tracekit.open(HALO.path))
    printed = json.loads(command(*arguments, HALO.path, "--json").stdout)
    assert result == {field: printed[field] for field in result}


def test_replay_on_a_configuration_ends_when_dimemas_does():
    replay = tracekit.open(HALO.path).replay(config=HALO.path.with_name("slow.cfg"))
    ends = [rank["end_ns"] for rank in replay["ranks"]]
    assert ends == pytest.approx(HALO.expected["replay"]["slow"]["rank_end_ns"], rel=1e-4)


def test_saving_needs_force_to_replace(tmp_path):
    trace = tracekit.open(RING.path)
    saved = trace.save(tmp_path / "ring.prv")
    assert tracekit.open(saved["files"][0]).message_matrix()["pairs"] == trace.message_matrix()["pairs"]
    with pytest.raises(tracekit.Error) as caught:
        trace.save(tmp_path / "ring.prv")
    assert caught.value.kind == "output-exists"
    assert trace.save(tmp_path / "ring.prv", force=True) == saved


def test_damage_in_a_binary_file_names_the_file_and_byte(cut_ring):
    with pytest.raises(tracekit.Error) as caught:
        tracekit.open(cut_ring.parents[1]).profile()
    error = pickle.loads(pickle.dumps(caught.value))
    assert (error.kind, error.path, error.line) == ("damaged", cut_ring, None)
    assert 0 < error.byte <= cut_ring.stat().st_size


def test_damage_in_a_text_file_names_the_line(tmp_path):
    lines = HALO.path.read_text().splitlines()
    lines[99] = "1:not a record"
    (tmp_path / "x.prv").write_text("\n".join(lines) + "\n")
    with pytest.raises(tracekit.Error, match=r"x\.prv:100") as caught:
        pa.table(tracekit.open(tmp_path / "x.prv").table("calls"))
    assert (caught.value.line, caught.value.byte) == (100, None)


def test_damage_met_while_streaming_stops_the_consumer_unless_salvaged(cut_ring):
    with pytest.raises(pa.ArrowException, match=r"2\.evt: byte \d+"):
        pa.table(tracekit.open(cut_ring.parents[1]).table("calls"))
    calls = tracekit.open(cut_ring.parents[1], salvage=True).table("calls")
    assert set(pa.table(calls)["rank"].to_pylist()) == {0, 1, 2, 3}
    assert calls.findings[0]["code"] == "truncated-file"


def test_bad_arguments_are_refused(tmp_path):
    trace = tracekit.open(RING.path)
    with pytest.raises(ValueError, match="the tables are"):
        trace.table("call")
    with pytest.raises(ValueError, match="the formats are"):
        trace.save(tmp_path / "x", to="csv")
    with pytest.raises(tracekit.Error, match="no rank 4"):
        trace.select(ranks=[4]).profile()
    with pytest.raises(tracekit.Error, match="bandwidth"):
        trace.replay(bandwidth=-1)
    with pytest.raises(tracekit.Error, match=r"absent\.otf2"):
        tracekit.open(tmp_path / "absent.otf2")


def test_a_trace_outlives_a_change_of_folder(monkeypatch, tmp_path):
    monkeypatch.chdir(RING.path.parent)
    trace = tracekit.open(RING.path.name)
    monkeypatch.chdir(tmp_path)
    assert trace.profile() == tracekit.open(RING.path).profile()


def count_ranks(path):
    return tracekit.open(path).profile()["ranks"]


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_process_can_open_a_trace():
    assert count_ranks(RING.path) == 4
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply_async(count_ranks, [RING.path]).get(timeout=60) == 4


def test_work_lets_other_threads_run_and_stops_at_an_interrupt(tmp_path):
    """The replay waits for its configuration on a pipe, which only another Python thread can fill."""
    pipe, trace, handled = tmp_path / "pipe.cfg", tracekit.open(HALO.path), threading.Event()
    os.mkfifo(pipe)

    def interrupt(*_):
        handled.set()
        raise KeyboardInterrupt

    def feed():
        with pipe.open("w") as config:
            signal.raise_signal(signal.SIGUSR1)
            handled.wait(timeout=60)
            config.write(HALO.path.with_name("slow.cfg").read_text())

    previous = signal.signal(signal.SIGUSR1, interrupt)
    try:
        threading.Thread(target=feed, daemon=True).start()
        with pytest.raises(KeyboardInterrupt):
            trace.replay(config=pipe)
    finally:
        signal.signal(signal.SIGUSR1, previous)
    assert trace.profile()["ranks"] == 8


def test_the_command_converts_from_another_folder_and_sets_its_status(tmp_path):
    assert command("convert", RING.path, "--to", "paraver", cwd=tmp_path).returncode == 0
    assert (tmp_path / "traces.prv").is_file()
    assert command("info", "absent.otf2", cwd=tmp_path).returncode == 1
    assert command("no-such-command").returncode == 2
    assert command("--version").stdout.split() == ["tracekit", tracekit.__version__]


def test_the_stubs_describe_the_extension(tmp_path):
    arguments = [sys.executable, "-m", "mypy.stubtest", "tracekit._native"]
    checked = subprocess.run(arguments, capture_output=True, text=True, cwd=tmp_path, check=False)
    assert checked.returncode == 0, checked.stdout
