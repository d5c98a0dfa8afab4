"""The traces in `testdata/`, and what the reference tools say about them."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pytest

ROOT = Path(__file__).resolve().parents[3]
TESTDATA = ROOT / "testdata"


@dataclass
class Case:
    name: str
    path: Path
    expected: dict[str, Any]


def case(name: str) -> Case:
    expected = json.loads((TESTDATA / name / "expected.json").read_text())
    return Case(name, TESTDATA / name / expected["trace"], expected)


def each_case(*formats: str, having: str = "regions") -> pytest.MarkDecorator:
    """Runs a test on every trace of these formats for which the reference tools gave that field."""
    found = sorted(path.parent for form in formats for path in (TESTDATA / form).glob("*/expected.json"))
    cases = [case(str(folder.relative_to(TESTDATA))) for folder in found]
    cases = [each for each in cases if having in each.expected]
    assert cases
    return pytest.mark.parametrize("case", cases, ids=lambda each: each.name)


def reference_name(region: str) -> str:
    """`expected.json` has one name for both ways to start MPI."""
    return "MPI_Init" if region == "MPI_Init_thread" else region


def rows(table: Any) -> list[tuple[Any, ...]]:
    """A pyarrow table's rows, in an order that does not depend on the table's."""
    return sorted((tuple(row.values()) for row in table.to_pylist()), key=repr)
