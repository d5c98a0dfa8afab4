from collections.abc import Iterable, Sequence
from os import PathLike
from pathlib import Path
from typing import Any, Literal, TypeAlias, final

__all__ = ["Error", "Table", "Trace", "__version__", "open", "run_command"]

_Path: TypeAlias = str | PathLike[str]
_Result: TypeAlias = dict[str, Any]
_TableName: TypeAlias = Literal["locations", "calls", "messages", "collectives", "states", "metrics", "events"]
_Format: TypeAlias = Literal["otf2", "paraver", "tau", "stf", "perfetto", "parquet", "arrow"]

__version__: str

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
        self, *, start_ns: int | None = None, end_ns: int | None = None, ranks: Iterable[int] | None = None
    ) -> Trace: ...
    def sync_clocks(self) -> Trace: ...
    def info(self) -> _Result: ...
    def table(self, name: _TableName) -> Table: ...
    def _sends(self, start: int, stop: int) -> Table: ...
    def _receives(self, start: int, stop: int) -> Table: ...
    def profile(self, *, by_rank: bool = False) -> _Result: ...
    def message_matrix(self) -> _Result: ...
    def waits(self) -> _Result: ...
    def check(self) -> list[_Result]: ...
    def replay(
        self,
        *,
        config: _Path | None = None,
        latency_ns: int | None = None,
        bandwidth: float | None = None,
        links: int | None = None,
        buses: int | None = None,
        ranks_per_node: int | None = None,
        cpu_ratio: float | None = None,
        eager_limit: int | None = None,
        exclude_startup: bool = False,
    ) -> _Result: ...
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

def open(
    path: _Path,
    *,
    salvage: bool = False,
    threads: int | None = None,
    memory: int | None = None,
    scratch: _Path | None = None,
) -> Trace: ...
def run_command(arguments: Sequence[str]) -> int: ...
