"""Runs the examples as they stand in the manual."""

import re
import shutil

import duckdb
import pyarrow as pa
import pytest

import tracekit
from recorded import ROOT, case

RING = case("otf2/made-ring")


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", (ROOT / "docs" / page).read_text(), re.DOTALL | re.MULTILINE)


def run(examples):
    names = {}
    exec("\n".join(examples), names)  # noqa: S102 (the code is the manual's)
    return names


@pytest.fixture
def trace(monkeypatch, tmp_path):
    """The manual's `traces.otf2`, in the current folder."""
    monkeypatch.chdir(shutil.copytree(RING.path.parent, tmp_path / "ring"))
    return tracekit.open("traces.otf2")


def test_the_sql_queries_give_the_imbalance_and_the_matrix(trace):
    trace.save("run", to="parquet")
    imbalance, matrix = (duckdb.sql(query).fetchall() for query in blocks("tables.md", "sql"))
    regions = {region["name"]: region for region in trace.profile()["regions"]}
    assert {name: longest for name, longest, _ in imbalance} == {n: r["max_exclusive_ns"] for n, r in regions.items()}
    name, longest, balance = imbalance[0]
    assert balance == pytest.approx(regions[name]["exclusive_ns"] / 4 / longest)
    assert [list(pair) for pair in matrix] == RING.expected["pairs"]


def test_the_dataframe_queries_give_the_slowest_messages_and_the_profile(trace):
    trace.save("run", to="parquet")
    names = run(blocks("tables.md", "python"))
    took = [message["receive_ns"] - message["send_ns"] for message in pa.table(trace.table("messages")).to_pylist()]
    assert names["slowest"]["took_ns"].to_list() == sorted(took, reverse=True)[:10]
    assert {region: list(totals) for region, totals in names["profile"].iterrows()} == RING.expected["regions"]


def test_the_documented_columns_are_the_schemas(trace):
    def documented(column):
        return ("name" if pa.types.is_dictionary(column.type) else str(column.type)) + "?" * column.nullable

    sections = re.findall(
        r"^### `(\w+)`\n(.*?)(?=^##)", (ROOT / "docs/tables.md").read_text(), re.DOTALL | re.MULTILINE
    )
    assert len(sections) == 12
    for name, section in sections:
        columns = re.findall(r"^\| `(\w+)` \| (\S+) \|", section, re.MULTILINE)
        assert columns == [(column.name, documented(column)) for column in pa.schema(trace.table(name))]


@pytest.mark.usefixtures("client")
def test_the_python_examples_run(trace):
    """All but those that start a cluster, since the tests have their own."""
    names = run(block for block in blocks("python.md", "python") if "Cluster(" not in block)
    assert names["messages"].num_rows == sum(messages for _, _, messages, _ in RING.expected["pairs"])
    assert names["traffic"].sum() == sum(size for *_, size in RING.expected["pairs"])
    assert tracekit.open("run.prv.gz").profile()["ranks"] == 4
