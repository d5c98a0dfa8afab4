"""What-ifs, studies and reports, and traces as Python objects."""

import pickle

import pytest

import tracekit
from recorded import case

RING = case("otf2/made-ring")
HALO = case("paraver/extrae-halo")


def test_a_sweep_gives_each_networks_replay():
    trace = tracekit.open(RING.path)
    networks = [{"latency_ns": 50_000}, {"speed_up": {"compute": 2}}, {"balance": "compute", "placement": [0, 0, 1, 1]}]
    replays = trace.sweep(networks)
    assert replays == [trace.replay(**network) for network in networks]
    assert replays[1]["simulated_ns"] < replays[1]["ideal_ns"] < replays[0]["simulated_ns"]


def test_a_misspelt_keyword_or_region_is_refused():
    trace = tracekit.open(RING.path)
    with pytest.raises(TypeError, match="latency"):
        trace.replay(latency=5)
    with pytest.raises(tracekit.Error, match="compute"):
        trace.replay(speed_up={"compte": 2})
    with pytest.raises(ValueError, match="iterations must be"):
        trace.select(iterations=range(0, 6, 2))


def test_the_predicted_trace_lasts_as_long_as_the_simulation(tmp_path):
    trace = tracekit.open(HALO.path)
    trace.predict(latency_ns=100_000).save(tmp_path / "slow.prv")
    predicted = tracekit.open(tmp_path / "slow.prv").replay()
    assert predicted["measured_ns"] == pytest.approx(trace.replay(latency_ns=100_000)["simulated_ns"], rel=1e-3)


def test_a_scaling_study_orders_its_runs_and_has_a_report(tmp_path):
    traces = [tracekit.open(HALO.path), tracekit.open(RING.path)]
    study = tracekit.scaling(traces, scaling="weak")
    assert [run["trace"] for run in study["runs"]] == [str(RING.path), str(HALO.path)]
    assert tracekit.report_scaling(traces, tmp_path / "study.html")["files"] == [str(tmp_path / "study.html")]


def test_a_report_needs_force_to_replace(tmp_path):
    trace = tracekit.open(RING.path)
    trace.report(tmp_path / "ring.html")
    assert "MPI_Allreduce" in (tmp_path / "ring.html").read_text()
    with pytest.raises(tracekit.Error, match="exists"):
        trace.report(tmp_path / "ring.html")


def test_a_placement_is_written_and_replayed(tmp_path):
    trace = tracekit.open(HALO.path)
    network = {"latency_ns": 5_000, "bandwidth": 1e8}
    placement = trace.place(ranks_per_node=4, network=network, output=tmp_path / "order")
    assert trace.replay(placement=tmp_path / "order", **network)["simulated_ns"] == placement["simulated_ns"]


def test_a_pickle_makes_the_same_trace_again():
    part = tracekit.open(HALO.path, threads=1).select(ranks=(rank for rank in [0, 1]), iterations="all").sync_clocks()
    predicted = tracekit.open(HALO.path).predict(latency_ns=1_000)
    for trace in [part, predicted]:
        assert pickle.loads(pickle.dumps(trace)).profile() == trace.profile()


def test_a_notebook_shows_names_as_text(tmp_path):
    (tmp_path / "x.prv").write_text("#Paraver (01/01/2020 at 00:00):400_ns:1(1):1:1(1:1)\n1:1:1:1:1:0:400:1\n")
    (tmp_path / "x.row").write_text("LEVEL NODE SIZE 1\n<b>node</b>\n")
    page = tracekit.open(tmp_path / "x.prv")._repr_html_()
    assert "&lt;b&gt;node&lt;/b&gt;" in page
    assert "<th>Ranks</th><td>1</td>" in page
