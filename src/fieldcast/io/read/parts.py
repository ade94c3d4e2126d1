"""Split an archive into independent networks, or into regional tiles."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import pandas as pd

from fieldcast.data.errors import InputError
from fieldcast.data.tiles import cut_tiles
from fieldcast.io.read.archive import Archive
from fieldcast.io.read.columns import find_roles
from fieldcast.io.read.hints import Roles
from fieldcast.io.read.options import ReadOptions
from fieldcast.io.read.positions import listed_stations, read_stations, row_names, settle_positions
from fieldcast.io.read.table import Table, plain_name

MOST_PARTS = 20_000
UNLISTED = "no group"


@dataclass(frozen=True)
class Part:
    name: str
    rows: Archive
    stations: Table | None
    dropped: str | None = None
    """The column that tells the parts apart, which is no reading."""
    own: tuple[str, ...] = ()
    """If there is a margin, the stations to write."""
    seen: tuple[str, ...] = ()
    """If the split is by station, those whose rows it has."""

    def tables(self) -> list[Table]:
        return [
            replace(
                table,
                frame=table.frame.drop(
                    columns=[table.column(self.dropped)] if self.dropped else []
                ),
            )
            for table in self.rows.tables()
        ]


def split_groups(
    archive: Archive, column: str, stations: Table | None, options: ReadOptions
) -> Iterator[Part]:
    """By a column of the readings or, failing that, of the stations' table."""
    is_listed = stations is not None and _has(stations, column)
    if stations and is_listed and not all(_has(head, column) for head in archive.heads()):
        key, names = _stations_of(archive, options)
        groups = dict(zip(row_names(stations, names), stations.text(column), strict=True))
        members = pd.Series(names).groupby([groups.get(name) or UNLISTED for name in names])
        _check_count(len(members))
        for group, own in members:
            yield Part(
                str(group),
                archive.only(key, list(own)),
                _own_rows(stations, list(own)),
                seen=tuple(own),
            )
        return
    _check_count(len(texts := archive.distinct(column)))
    is_key = any(
        head.column(column) in (roles.station, roles.variable)
        for head in archive.heads()
        for roles in [_roles(head, options)]
    )
    for text in texts:
        own_stations = (
            _rows(stations, stations.text(column) == text) if stations and is_listed else stations
        )
        yield Part(
            text or UNLISTED, archive.only(column, [text]), own_stations, None if is_key else column
        )


def split_tiles(
    archive: Archive, side_km: float, margin_km: float, stations: Table | None, options: ReadOptions
) -> Iterator[Part]:
    if stations is None:
        raise InputError("`tiles` needs the stations' coordinates. Give them with `stations`.")
    key, names = _stations_of(archive, options)
    positions, _ = settle_positions([read_stations(stations, names)], names)
    _check_count(len(tiles := cut_tiles(positions, side_km, margin_km)))
    for tile in tiles:
        own, seen = ([names[row] for row in rows] for rows in (tile.own, tile.seen))
        yield Part(
            tile.name,
            archive.only(key, seen),
            _own_rows(stations, seen),
            own=tuple(own),
            seen=tuple(seen),
        )


def _stations_of(archive: Archive, options: ReadOptions) -> tuple[str, list[str]]:
    """The column of the stations' names, and the names."""
    keys = {_roles(head, options).station for head in archive.heads()}
    if len(keys) > 1 or not (key := keys.pop()):
        raise InputError(
            "To be split by station, the readings must be long tables with one station column."
        )
    return key, archive.distinct(key)


def _roles(table: Table, options: ReadOptions) -> Roles:
    return table.hints.roles or find_roles(table, options, may_move=True)


def _own_rows(stations: Table, names: Sequence[str]) -> Table | None:
    return _rows(stations, row_names(stations, names).isin(names))


def _rows(table: Table, chosen: "pd.Series[bool]") -> Table | None:
    """None if they have no position, as a stations table would then be refused."""
    return table.rows(chosen) if chosen.any() and len(listed_stations(table.rows(chosen))) else None


def _has(table: Table, column: str) -> bool:
    return column in table.frame or bool(table.named((plain_name(column),)))


def _check_count(parts: int) -> None:
    if parts > MOST_PARTS:
        raise InputError(
            f"That makes {parts:,} parts; the limit is {MOST_PARTS:,}. Use larger ones."
        )
