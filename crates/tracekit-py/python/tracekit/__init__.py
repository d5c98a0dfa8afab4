"""Read, convert, replay and tabulate HPC performance traces: OTF2, Paraver, TAU, STF, PyTorch and Nsight."""

from ._native import Error, Table, Trace, __version__, open, report_scaling, scaling

__all__ = ["Error", "Table", "Trace", "__version__", "open", "report_scaling", "scaling"]
