"""Converted archives, as the OTF2 project's own Python package reads them."""

from collections import Counter

import otf2

import tracekit
from recorded import each_case, reference_name

# A trace with sampled stacks has the second kind.
ENTERS = (otf2.events.Enter, otf2.events.CallingContextEnter)


def region_of(enter):
    return enter.region if isinstance(enter, otf2.events.Enter) else enter.calling_context.region


@each_case("paraver", "tau")
def test_the_otf2_package_sees_the_reference_calls(case, tmp_path, monkeypatch):
    # In version 3.2, InterComm also inherits three fields of Comm, so the package reads no archive that has one.
    fields = otf2.definitions.InterComm._fields
    monkeypatch.setattr(otf2.definitions.InterComm, "_fields", (fields[0], *fields[-4:]))
    tracekit.open(case.path).save(tmp_path / "x.otf2")
    with otf2.reader.open(str(tmp_path / "x.otf2")) as archive:
        events = (event for _, event in archive.events)
        calls = Counter(reference_name(region_of(event).name) for event in events if isinstance(event, ENTERS))
    assert {name: calls[name] for name in case.expected["regions"]} == {
        name: count for name, (count, _) in case.expected["regions"].items()
    }
