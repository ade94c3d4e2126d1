"""Split input that is too large for one model into independent networks or regional tiles."""

import hashlib
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Protocol, Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.dataset as ds

from fieldcast.data.errors import InputError
from fieldcast.data.places import cut_tiles
from fieldcast.io.read.columns import find_roles
from fieldcast.io.read.frames import open_folder, read_rows, recognised, unreadable
from fieldcast.io.read.opening import open_tables
from fieldcast.io.read.positions import listed_stations, read_stations, row_names, settle_positions
from fieldcast.io.read.sources import SUFFIXES, expand, is_url
from fieldcast.io.read.table import Roles, Table, clean_text, plain_name, table_from_frame
from fieldcast.options.reading import ReadOptions

MOST_PARTS = 20_000
UNLISTED = "no group"


class Archive(Protocol):
    """Input from which each part takes only its own rows. It can be sent to another process."""

    def heads(self) -> list[Table]:
        """Return tables with the archive's columns, and some of its rows."""

    def distinct(self, column: str) -> list[str]:
        """Return a column's distinct cells as text, sorted."""

    def only(self, column: str, texts: Sequence[str]) -> Self:
        """Return an archive of the rows whose `column` holds one of the `texts`."""

    def tables(self) -> list[Table]:
        """Read all of the rows."""

    def fingerprint(self) -> str:
        """Return a text that changes when the rows may have."""


def open_archive(sources: Sequence[str | os.PathLike[str]], options: ReadOptions) -> Archive:
    """Open Parquet to be read part by part, or load any other input whole."""
    urls = list(filter(is_url, sources))
    found = list(expand(Path(each) for each in sources if each not in urls))
    if not urls and all(
        each.is_dir() or each.suffix.lower() in SUFFIXES["parquet"] for each in found
    ):
        return ParquetArchive.open(found)
    return LoadedArchive(
        [table for each in (*urls, *found) for table, _ in open_tables(each, "", options, [])]
    )


@dataclass(frozen=True)
class LoadedArchive:
    """An archive of formats other than Parquet. It is read once, and each part is sent its rows."""

    loaded: list[Table]
    _cache: dict[str, list[dict[Any, Any]]] = field(default_factory=dict)

    def heads(self) -> list[Table]:
        return self.loaded

    def distinct(self, column: str) -> list[str]:
        return sorted({text for rows in self._rows(column) for text in rows})

    def only(self, column: str, texts: Sequence[str]) -> Self:
        tables = []
        for table, rows in zip(self.loaded, self._rows(column), strict=True):
            if own := [rows[text] for text in texts if text in rows]:
                tables.append(table.take(np.sort(np.concatenate(own))))
        return type(self)(tables)

    def tables(self) -> list[Table]:
        return self.loaded

    def fingerprint(self) -> str:
        digest = hashlib.sha256()
        for table in self.loaded:
            flags = [each for own in table.hints.columns.values() for each in own.by_row().values()]
            units = [own.unit for own in table.hints.columns.values() if isinstance(own.unit, str)]
            digest.update(repr((list(table.frame.columns), units, table.hints.zone)).encode())
            for cells in [table.frame, *(each.to_frame() for each in flags)]:
                digest.update(pd.util.hash_pandas_object(cells, index=False).to_numpy().tobytes())
        return digest.hexdigest()

    def _rows(self, column: str) -> list[dict[Any, Any]]:
        """Return, for each table, the positions of the rows that hold each text of a column."""
        if column not in self._cache:
            texts = (table.text(column) for table in self.loaded)
            self._cache[column] = [each.groupby(each).indices for each in texts]
        return self._cache[column]


@dataclass(frozen=True)
class ParquetArchive:
    """An archive of Parquet files, or of folders that may be partitioned as `network=name/`."""

    datasets: list[tuple[str, ds.Dataset, ds.Expression | None]]
    """Each dataset, between its source and the filter of the rows wanted of it."""
    _cache: dict[tuple[int, str], tuple[pa.Field, dict[str, list[Any]]]]
    """The distinct values by dataset and column, which take a scan to find."""

    @classmethod
    def open(cls, paths: Sequence[Path]) -> Self:
        return cls([(str(path), open_folder(path), None) for path in paths], {})

    def heads(self) -> list[Table]:
        return [
            table_from_frame(dataset.head(1_000).to_pandas(), source)
            for source, dataset, _ in self.datasets
        ]

    def distinct(self, column: str) -> list[str]:
        every = (self._distinct_values(number, column)[1] for number in range(len(self.datasets)))
        return sorted({text for values in every for text in values})

    def only(self, column: str, texts: Sequence[str]) -> Self:
        datasets = []
        for number, (source, dataset, _) in enumerate(self.datasets):
            key, values = self._distinct_values(number, column)
            if own := [cell for text in texts for cell in values.get(text, ())]:
                rows = ds.field(key.name).isin(pa.array(own, key.type))
                files = list(dataset.get_fragments(rows))
                part = ds.FileSystemDataset(
                    files, dataset.schema, dataset.format, dataset.filesystem
                )
                datasets.append((source, part, rows))
        return type(self)(datasets, {})

    def tables(self) -> list[Table]:
        frames = ((read_rows(*each), each[0]) for each in self.datasets)
        return [table for each in frames for table in recognised(table_from_frame(*each))]

    def fingerprint(self) -> str:
        files = [Path(file) for _, dataset, _ in self.datasets for file in dataset.files]
        return repr([(str(file), file.stat().st_size, file.stat().st_mtime_ns) for file in files])

    def _distinct_values(self, number: int, column: str) -> tuple[pa.Field, dict[str, list[Any]]]:
        """Return a dataset's field for a column, and its distinct values by their text."""
        if (number, column) not in self._cache:
            source, dataset, _ = self.datasets[number]
            header = pd.DataFrame([dataset.schema.names], columns=dataset.schema.names)
            key = dataset.schema.field(Table(source, header).column(column))
            if pa.types.is_dictionary(key.type):
                key = key.with_type(key.type.value_type)
            try:
                batches = dataset.to_batches(columns=[key.name])
                cells = {cell for batch in batches for cell in pc.unique(batch[0]).to_pylist()}
            except (pa.ArrowException, OSError) as error:
                raise unreadable(source, error) from None
            values: dict[str, list[Any]] = {}
            for cell in cells:
                values.setdefault(clean_text(cell), []).append(cell)
            self._cache[number, column] = key, values
        return self._cache[number, column]


@dataclass(frozen=True)
class Part:
    """One network or tile, with its rows of the readings and of the stations table."""

    name: str
    rows: Archive
    stations: Table | None
    dropped: str | None = None
    """The column that tells the parts apart, which is no reading."""
    own: tuple[str, ...] = ()
    """The stations to write, if there is a margin."""
    seen: tuple[str, ...] = ()
    """The stations whose rows it has, if the split is by station."""

    def tables(self) -> list[Table]:
        """Read the part's rows, without the column that tells the parts apart."""
        tables = []
        for table in self.rows.tables():
            # A known format has already kept only the columns that it needs.
            dropped = [table.column(self.dropped)] if self.dropped and not table.hints.roles else []
            tables.append(replace(table, frame=table.frame.drop(columns=dropped)))
        return tables


def split_groups(
    archive: Archive, column: str, stations: Table | None, options: ReadOptions
) -> Iterator[Part]:
    """Yield a part for each value of a column of the readings or, failing that, of the stations."""
    is_listed = stations is not None and _has_column(stations, column)
    if stations and is_listed and not all(_has_column(head, column) for head in archive.heads()):
        key, names = _station_names(archive, options)
        groups = dict(zip(row_names(stations, names), stations.text(column), strict=True))
        members = pd.Series(names).groupby([groups.get(name) or UNLISTED for name in names])
        _check_count(len(members))
        for group, own in members:
            yield Part(
                str(group),
                archive.only(key, list(own)),
                _listing_of(stations, list(own)),
                seen=tuple(own),
            )
        return
    _check_count(len(texts := archive.distinct(column)))
    is_key = any(_is_key_column(head, column, options) for head in archive.heads())
    dropped = None if is_key else column
    for text in texts:
        listing = stations
        if stations and is_listed:
            listing = _placed_rows(stations, stations.text(column) == text)
        yield Part(text or UNLISTED, archive.only(column, [text]), listing, dropped)


def split_tiles(
    archive: Archive, side_km: float, margin_km: float, stations: Table | None, options: ReadOptions
) -> Iterator[Part]:
    """Yield a part for each tile, which also has the rows of the stations within its margin."""
    if stations is None:
        raise InputError("`tiles` needs the stations' coordinates. Give them with `stations`.")
    key, names = _station_names(archive, options)
    positions, _ = settle_positions([read_stations(stations, names)], names)
    _check_count(len(tiles := cut_tiles(positions, side_km, margin_km)))
    for tile in tiles:
        own = tuple(names[row] for row in tile.own)
        seen = tuple(names[row] for row in tile.seen)
        yield Part(tile.name, archive.only(key, seen), _listing_of(stations, seen), None, own, seen)


def _station_names(archive: Archive, options: ReadOptions) -> tuple[str, list[str]]:
    """Return the archive's station column, and the names in it."""
    keys = {_roles(head, options).station for head in archive.heads()}
    if len(keys) > 1 or len(options.columns.get("station", ())) > 1 or not (key := keys.pop()):
        raise InputError(
            "To be split by station, the readings must be long tables with one station column."
        )
    return key, archive.distinct(key)


def _roles(table: Table, options: ReadOptions) -> Roles:
    return table.hints.roles or find_roles(table, options)


def _is_key_column(table: Table, column: str, options: ReadOptions) -> bool:
    """Return whether the column names the table's stations or its variables."""
    roles = _roles(table, options)
    return table.column(column) in (roles.station, roles.variable)


def _listing_of(stations: Table, names: Sequence[str]) -> Table | None:
    """Return the rows of a stations table that list these stations."""
    return _placed_rows(stations, row_names(stations, names).isin(names))


def _placed_rows(table: Table, chosen: "pd.Series[bool]") -> Table | None:
    """Return the chosen stations, or None if none has a position, as that would be refused."""
    return table.rows(chosen) if chosen.any() and len(listed_stations(table.rows(chosen))) else None


def _has_column(table: Table, column: str) -> bool:
    return column in table.frame or bool(table.named((plain_name(column),)))


def _check_count(parts: int) -> None:
    if parts > MOST_PARTS:
        raise InputError(
            f"That makes {parts:,} parts; the limit is {MOST_PARTS:,}. Use larger ones."
        )
