"""What a notebook shows of a trace."""

from collections.abc import Mapping, Sequence
from html import escape
from typing import Any

_MOST_NAMES = 8


def summary(description: str, info: Mapping[str, Any]) -> str:
    """A table of the metadata. It reads no events, so it is quick for any trace."""
    duration_ns = info["duration_ns"]
    rows = {
        "Format": info["format"] or "none",
        "Ranks": info["processes"],
        "Locations": info["locations"],
        "Declared duration": "unknown" if duration_ns is None else f"{duration_ns / 1e9:.6g} s",
        "Hosts": _some(info["hosts"]),
        "Regions": _some(info["regions"]),
    }
    cells = "".join(f"<tr><th>{name}</th><td>{escape(str(value))}</td></tr>" for name, value in rows.items())
    return f"<table><caption>{escape(description)}</caption>{cells}</table>"


def _some(names: Sequence[str]) -> str:
    more = len(names) - _MOST_NAMES
    return ", ".join(names[:_MOST_NAMES]) + (f", and {more} more" if more > 0 else "")
