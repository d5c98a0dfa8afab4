"""Cube files, read with pycubexr."""

from collections import Counter

import pytest
from pycubexr import CubexParser
from pycubexr.utils.exceptions import MissingMetricError

import tracekit
from recorded import TESTDATA

TRACES = [
    "otf2/scorep-delay-chain",
    "otf2/scorep-omp-imbalance",
    "otf2/made-odd-names",
    "paraver/extrae-callpaths",
    "tau/tau-ring",
    "stf/from-made-ring",
    "chrome/made-gpu",
    "nsys/nsys-annotated",
]


def by_region(cube, metric):
    """A metric's exclusive values, summed over locations and over the call paths that end in each region."""
    try:
        values = cube.get_metric_values(cube.get_metric_by_name(metric))
    except MissingMetricError:
        return Counter()
    totals = Counter()
    for cnode in cube.all_cnodes():
        totals[cube.get_region(cnode).name] += values.value(cnode, convert_to_exclusive=True)
    return totals


@pytest.mark.parametrize("name", TRACES)
def test_the_file_agrees_with_the_profile_and_the_waits(name, tmp_path):
    trace = tracekit.open(TESTDATA / name)
    trace.save(tmp_path / "x.cubex")
    waits = trace.waits()
    with CubexParser(tmp_path / "x.cubex") as cube:
        visits, time = by_region(cube, "visits"), by_region(cube, "time")
        for region in trace.profile()["regions"]:
            if region["name"].isprintable() and region["name"] in time:
                assert visits[region["name"]] == region["calls"]
                assert time[region["name"]] * 1e9 == pytest.approx(region["exclusive_ns"], abs=1)
        assert visits.total() > 0
        totals = {"waiting": "all_waiting_ns", "delay": "all_waiting_ns", "critical_path": "critical_path_ns"}
        for metric, field in totals.items():
            assert by_region(cube, metric).total() * 1e9 == pytest.approx(waits[field], abs=1)


def test_the_cause_lies_on_the_rank_that_began_it(tmp_path):
    tracekit.open(TESTDATA / "otf2/scorep-delay-chain").save(tmp_path / "x.cubex")
    with CubexParser(tmp_path / "x.cubex") as cube:
        (refine,) = (cnode for cnode in cube.all_cnodes() if cube.get_region(cnode).name == "refine")
        costs = cube.get_metric_values(cube.get_metric_by_name("delay")).cnode_values(refine)
        assert costs[0] == pytest.approx(0.429, abs=0.005)
