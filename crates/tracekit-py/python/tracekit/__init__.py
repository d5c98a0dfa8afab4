"""Read, convert, replay and tabulate HPC performance traces: OTF2, Paraver, TAU and Intel STF."""

from ._native import Error, Table, Trace, __version__, open

__all__ = ["Error", "Table", "Trace", "__version__", "open"]
