"""Parquet and Arrow folders, as other programs read them."""

import duckdb
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.dataset
import pytest

import tracekit
from recorded import TESTDATA, case, each_case, reference_name

TABLES = ["locations", "calls", "messages", "collectives", "states", "metrics", "events"]
TABLES += ["paths", "transfers", "io", "samples", "relations"]


def assert_all_readers_agree(trace, folder):
    trace.save(folder / "parquet", to="parquet", tables=TABLES)
    trace.save(folder / "arrow", to="arrow", tables=TABLES)
    for name in TABLES:
        streamed, parquet, arrow = pa.table(trace.table(name)), folder / "parquet" / name, folder / "arrow" / name
        expected = streamed.to_pylist()
        for path, form in [(parquet, "parquet"), (arrow, "ipc")]:
            table = pyarrow.dataset.dataset(path, format=form).to_table()
            table.validate(full=True)
            assert table.schema.equals(streamed.schema)
            assert table.schema.metadata[b"tracekit.schema"] == b"1"
            assert table.to_pylist() == expected
        assert pl.scan_parquet(parquet).collect().to_dicts() == expected
        assert pl.scan_ipc(arrow).collect().to_dicts() == expected
        assert duckdb.read_parquet(f"{parquet}/*.parquet").fetchall() == [tuple(row.values()) for row in expected]
        assert len(pd.read_parquet(parquet)) == len(expected)


@pytest.mark.parametrize(
    "name", ["otf2/made-odd-names", "otf2/made-5gb-messages", "paraver/extrae-hybrid", "tau/tau-limits"]
)
def test_every_reader_sees_the_streamed_rows(name, tmp_path):
    assert_all_readers_agree(tracekit.open(case(name).path), tmp_path)


@pytest.mark.parametrize("folder", ["chrome/made-gpu", "paraver/extrae-callpaths", "otf2/scorep-omp-locks"])
def test_every_reader_sees_threads_gpus_and_callers(folder, tmp_path):
    assert_all_readers_agree(tracekit.open(TESTDATA / folder), tmp_path)


@pytest.mark.parametrize("name", ["x.prv", "x.otf2"])
def test_calls_have_their_attributes_whichever_tables_are_written(name, tmp_path):
    tracekit.open(TESTDATA / "paraver/extrae-pthread").save(tmp_path / name)
    trace = tracekit.open(tmp_path / name)
    trace.save(tmp_path / "all", to="parquet")
    alone = pa.table(trace.table("calls"))["attributes"].to_pylist()
    assert any(alone)
    assert alone == pyarrow.dataset.dataset(tmp_path / "all/calls").to_table()["attributes"].to_pylist()


def test_extreme_integers_survive_delta_encoding(tmp_path):
    values = [2**64 - 1, 0, 2**63, 2**63 - 1, -(2**63), 2**63 - 1, 2**53 + 1, 2**64 - 2] * 40
    lines = [f"2:1:1:1:1:{time}:1000:{value}" for time, value in enumerate(values)]
    (tmp_path / "x.prv").write_text("\n".join(["#Paraver (01/01/2020 at 00:00):400_ns:1(1):1:1(1:1)", *lines, ""]))
    assert_all_readers_agree(tracekit.open(tmp_path / "x.prv"), tmp_path)
    exact = duckdb.sql(f"SELECT coalesce(value_int64, value_uint64) FROM '{tmp_path}/parquet/metrics/*.parquet'")
    assert [value for (value,) in exact.fetchall()] == values


@each_case("otf2", "paraver", "tau")
def test_parquet_has_the_reference_calls_and_states(case, tmp_path):
    tracekit.open(case.path).save(tmp_path, to="parquet")
    regions = duckdb.sql(
        "SELECT region, [count(*), sum(end_ns - start_ns) FILTER (NOT recursive)]"
        f"FROM '{tmp_path}/calls/*.parquet' GROUP BY ALL"
    )
    regions = {reference_name(name): totals for name, totals in regions.fetchall()}
    assert {name: regions[name] for name in case.expected["regions"]} == case.expected["regions"]
    states = duckdb.sql(f"SELECT state_value, sum(end_ns - start_ns) FROM '{tmp_path}/states/*.parquet' GROUP BY ALL")
    states = {str(state): time for state, time in states.fetchall() if time}
    # The twins of Score-P's runs have no reference totals.
    profiled = {str(state["value"]): state["time_ns"] for state in tracekit.open(case.path).profile()["states"]}
    assert states == case.expected.get("states", profiled)
