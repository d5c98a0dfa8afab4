"""A trace that has files for each rank as lazy Dask dataframes, with a partition for each group of ranks."""

from __future__ import annotations

import functools
import os
import tempfile
import uuid
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, cast

try:
    import dask
    import dask.dataframe as dd
    import pandas as pd
    import pyarrow as pa
    import pyarrow.parquet as pq
    from dask.dataframe.utils import clear_known_categories
except ImportError as error:
    raise ImportError("tracekit.dask needs the extra 'tracekit[dask]'") from error

from . import _native

__all__ = ["Trace", "open"]

_DEFAULT_PARTITIONS = 256
_SAVED = ("locations", "calls", "messages", "collectives", "states", "metrics", "paths", "transfers", "io", "samples")
_SPLIT_BY_RANK = ("otf2", "tau", "chrome", "nsys")
_TABLES = (*_SAVED, "sends", "receives")
_MESSAGE_KEY = ["communicator", "sender", "receiver", "tag", "sequence"]
# pandas would otherwise turn integers with nulls into floats, which rounds them.
_NULLABLE = {pa.int32(): pd.Int32Dtype(), pa.int64(): pd.Int64Dtype(), pa.uint64(): pd.UInt64Dtype()}


def open(
    path: str | os.PathLike[str],
    *,
    partitions: int | None = None,
    threads: int = 1,
    memory: int | None = None,
    scratch: str | os.PathLike[str] | None = None,
) -> Trace:
    """Opens a trace that every worker can read at the same path.

    By default each rank is a partition, up to 256 partitions. The other arguments are those of `tracekit.open`, for
    each worker process.
    """
    if partitions is not None and partitions < 1:
        raise ValueError(f"partitions must be at least 1, not {partitions}")
    source = _Source(Path(path).absolute(), threads, memory, scratch)
    info = _opened(source).info()
    if info["format"] not in _SPLIT_BY_RANK:
        raise ValueError(f"{path} is not split by rank; convert it to OTF2 first, or use tracekit.open")
    ranks = info["processes"]
    count = min(partitions or _DEFAULT_PARTITIONS, ranks)
    return Trace(
        source, info["format"], [(ranks * part // count, ranks * (part + 1) // count) for part in range(count)]
    )


class Trace:
    """A trace that Dask's workers read. `tracekit.dask.open` returns one."""

    def __init__(self, source: _Source, trace_format: str, rank_bounds: Sequence[tuple[int, int]]) -> None:
        self._source = source
        self._format = trace_format
        self._rank_bounds = rank_bounds

    def table(self, name: str) -> dd.DataFrame:
        """Any table but `events` and `relations`; or `sends` or `receives`, the ends from which `messages` is joined."""
        schema = self._schema(name)
        if name == "messages":
            receives = self.table("receives").drop(columns="communicator_name")
            return self.table("sends").merge(receives, on=_MESSAGE_KEY)[schema.names]
        meta = clear_known_categories(_to_pandas(schema.empty_table()))
        frame = dd.from_map(_read, self._rank_bounds, source=self._source, name=name, meta=meta, label=f"read-{name}")
        if name == "paths":
            return frame.drop_duplicates(subset=["path"])
        return _with_shared_roots(frame) if (self._format, name) == ("tau", "collectives") else frame

    def profile(self) -> dd.DataFrame:
        """`calls`, `inclusive_ns` and `exclusive_ns`, indexed by region."""
        calls = self.table("calls")
        inclusive = (calls["end_ns"] - calls["start_ns"]).where(~calls["recursive"], 0)
        totals = calls.assign(calls=1, inclusive_ns=inclusive)[["region", "calls", "inclusive_ns", "exclusive_ns"]]
        return totals.groupby("region", observed=True).sum()

    def to_parquet(self, path: str | os.PathLike[str], *, tables: Iterable[str] = _SAVED) -> dict[str, int]:
        """Writes a new folder with a sub-folder for each table. It appears whole or not at all.

        If `messages` is among the tables, returns the `unmatched_sends` and `unmatched_receives` that it lacks.
        """
        target = Path(path).absolute()
        frames = {name: self.table(name) for name in tables}
        if os.path.lexists(target):
            raise FileExistsError(f"{target} already exists")
        ends = {name: self.table(name).shape[0] for name in ("sends", "receives") if "messages" in frames}
        target.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".tracekit-partial-", dir=target.parent) as hidden:
            staged = Path(hidden, "new")
            staged.mkdir()
            writes = [_write(frame, staged / name, self._schema(name)) for name, frame in frames.items()]
            counts, _ = dask.compute(ends, writes)
            # Counting them in the graph would run the join a second time.
            matched = sum(pq.read_metadata(part).num_rows for part in staged.glob("messages/*"))
            staged.rename(target)
        return {f"unmatched_{name}": int(count) - matched for name, count in counts.items()}

    def _schema(self, name: str) -> pa.Schema:
        if name not in _TABLES:
            raise ValueError(f"there is no table {name!r} on Dask; the tables are {', '.join(_TABLES)}")
        return pa.schema(_table(self._source, name, 0, 0))


@dataclass(frozen=True)
class _Source:
    """What a worker needs to open the trace."""

    path: Path
    threads: int
    memory: int | None
    scratch: str | os.PathLike[str] | None
    # Keeps workers from answering for files that have since been replaced.
    token: str = field(default_factory=lambda: uuid.uuid4().hex)


@functools.lru_cache(maxsize=2)
def _opened(source: _Source) -> _native.Trace:
    """A process reads the definitions once, for all of its partitions."""
    return _native.open(source.path, threads=source.threads, memory=source.memory, scratch=source.scratch)


def _table(source: _Source, name: str, start: int, stop: int) -> _native.Table:
    trace = _opened(source)
    if name == "sends":
        return trace._sends(start, stop)
    if name == "receives":
        return trace._receives(start, stop)
    return trace.select(ranks=range(start, stop)).table(cast(Any, name))


def _read(ranks: tuple[int, int], source: _Source, name: str, columns: list[str] | None = None) -> pd.DataFrame:
    """Dask passes `columns` when a computation needs only some."""
    batches = pa.RecordBatchReader.from_stream(_table(source, name, *ranks))
    wanted = batches.schema.names if columns is None else columns
    schema = pa.schema([batches.schema.field(column) for column in wanted])
    return _to_pandas(pa.Table.from_batches((batch.select(wanted) for batch in batches), schema))


def _to_pandas(table: pa.Table) -> pd.DataFrame:
    columns = {
        column.name: table[column.name].to_pandas(types_mapper=_NULLABLE.get if column.nullable else None)
        for column in table.schema
    }
    return pd.DataFrame(columns, index=pd.RangeIndex(table.num_rows), copy=False)


def _with_shared_roots(collectives: dd.DataFrame) -> dd.DataFrame:
    """In TAU only the root's own record tells the root, so other partitions learn it from that one."""
    roots = collectives[["instance", "root"]].dropna().drop_duplicates()
    return collectives.drop(columns="root").merge(roots, on="instance", how="left")[list(collectives.columns)]


def _write(frame: dd.DataFrame, folder: Path, schema: pa.Schema) -> Any:
    return frame.to_parquet(
        folder,
        schema=schema,
        custom_metadata=schema.metadata,
        write_index=False,
        name_function=lambda number: f"part-{number:03}.parquet",
        compute=False,
    )
