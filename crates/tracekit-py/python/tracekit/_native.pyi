from collections.abc import Iterable, Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any, Literal, TypeAlias, TypedDict, final, type_check_only

from typing_extensions import Unpack

__all__ = ["Error", "Table", "Trace", "__version__", "open", "report_scaling", "run_command", "scaling"]

_Path: TypeAlias = str | PathLike[str]
_Result: TypeAlias = dict[str, Any]
_TableName: TypeAlias = Literal[
    "locations",
    "calls",
    "messages",
    "collectives",
    "states",
    "metrics",
    "events",
    "paths",
    "transfers",
    "io",
    "samples",
    "relations",
]
_Format: TypeAlias = Literal["otf2", "paraver", "tau", "stf", "perfetto", "parquet", "arrow", "cube"]
_Scaling: TypeAlias = Literal["strong", "weak"]

__version__: str

@type_check_only
class _Network(TypedDict, total=False):
    config: _Path | None
    latency_ns: int | None
    bandwidth: float | None
    links: int | None
    buses: int | None
    intra_latency_ns: int | None
    intra_bandwidth: float | None
    intra_links: int | None
    intra_buses: int | None
    collectives: Literal["constant", "linear", "logarithmic"] | None
    cpu_ratio: float | None
    ranks_per_node: int | None
    placement: _Path | Sequence[int] | None
    speed_up: Mapping[str, float] | None
    balance: str | Sequence[str] | None

class Error(Exception):
    kind: str
    path: Path | None
    line: int | None
    byte: int | None

@final
class Table:
    @property
    def findings(self) -> list[_Result] | None: ...
    def __arrow_c_schema__(self) -> object: ...
    def __arrow_c_stream__(self, requested_schema: object | None = None) -> object: ...

@final
class Trace:
    def select(
        self,
        *,
        start_ns: int | None = None,
        end_ns: int | None = None,
        ranks: Iterable[int] | None = None,
        exclude_startup: bool = False,
        within: str | None = None,
        iterations: Literal["all"] | int | range | None = None,
        rebase: bool = False,
    ) -> Trace: ...
    def sync_clocks(self) -> Trace: ...
    def predict(self, *, eager_limit: int | None = None, **network: Unpack[_Network]) -> Trace: ...
    def info(self) -> _Result: ...
    def table(self, name: _TableName) -> Table: ...
    def _sends(self, start: int, stop: int) -> Table: ...
    def _receives(self, start: int, stop: int) -> Table: ...
    def profile(
        self, *, by_rank: bool = False, by_thread: bool = False, paths: bool = False, counters: bool = False
    ) -> _Result: ...
    def iterations(self) -> _Result: ...
    def message_matrix(self) -> _Result: ...
    def waits(self, *, paths: bool = False) -> _Result: ...
    def check(self) -> list[_Result]: ...
    def replay(
        self,
        *,
        eager_limit: int | None = None,
        exclude_startup: bool = False,
        by_region: bool = False,
        **network: Unpack[_Network],
    ) -> _Result: ...
    def sweep(self, networks: Iterable[_Network], *, eager_limit: int | None = None) -> list[_Result]: ...
    def place(
        self,
        *,
        ranks_per_node: int | None = None,
        network: _Network | None = None,
        output: _Path | None = None,
        launcher: Literal["slurm", "openmpi", "cray-mpich"] = "cray-mpich",
        hosts: Sequence[str] | None = None,
        cores_per_rank: int | None = None,
        force: bool = False,
    ) -> _Result: ...
    def report(self, path: _Path, *, force: bool = False) -> _Result: ...
    def save(
        self,
        path: _Path,
        *,
        to: _Format | None = None,
        force: bool = False,
        tables: Sequence[_TableName] | None = None,
        views: bool = False,
        merged: bool = False,
    ) -> _Result: ...
    def _repr_html_(self) -> str: ...

def open(
    path: _Path,
    *,
    salvage: bool = False,
    threads: int | None = None,
    memory: int | None = None,
    scratch: _Path | None = None,
) -> Trace: ...
def scaling(
    traces: Sequence[Trace],
    *,
    scaling: _Scaling = "strong",
    eager_limit: int | None = None,
    **network: Unpack[_Network],
) -> _Result: ...
def report_scaling(
    traces: Sequence[Trace], path: _Path, *, scaling: _Scaling = "strong", force: bool = False
) -> _Result: ...
def run_command(arguments: Sequence[str]) -> int: ...
