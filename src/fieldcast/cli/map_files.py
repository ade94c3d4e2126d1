"""Write a map in the format that its file's suffix names."""

from collections.abc import Iterable
from pathlib import Path

from fieldcast.data.errors import InputError
from fieldcast.data.places import Estimates
from fieldcast.data.wording import counted
from fieldcast.io.write.files import check_output, write_table
from fieldcast.io.write.geotiff import MOST_BANDS, write_geotiff
from fieldcast.io.write.netcdf import write_netcdf
from fieldcast.report.maps import MOST_MAPS, write_picture
from fieldcast.tasks.tables import estimates_table, wide_estimates

WRITERS = {
    ".nc": write_netcdf,
    ".tif": write_geotiff,
    ".tiff": write_geotiff,
    ".png": write_picture,
}


def check_map_output(path: Path, inputs: Iterable[Path], on_grid: bool, wide: bool) -> None:
    check_output(path, inputs, list(WRITERS))
    writer = WRITERS.get(path.suffix.lower())
    if writer is write_geotiff and not on_grid:
        raise InputError(f"{path}: a GeoTIFF holds a grid. Use --grid, or another format.")
    if wide and (writer or on_grid):
        raise InputError("--wide is for a table of the places of --at. Drop it.")


def check_layers(path: Path, layers: int, columns: int) -> None:
    """`layers` is the times times the variables."""
    writer = WRITERS.get(path.suffix.lower())
    most = {write_geotiff: MOST_BANDS // columns, write_picture: MOST_MAPS}
    if writer in most and layers > most[writer]:
        raise InputError(
            f"{path}: this format takes up to {most[writer]:,} maps, and the times and "
            f"variables make {layers:,}. Choose a --time or a --variable, or write a .nc file."
        )


def write_map(estimates: Estimates, path: Path, wide: bool) -> str:
    """Returns a line that says what was written."""
    if writer := WRITERS.get(path.suffix.lower()):
        writer(estimates, path)
    elif wide:
        write_table(wide_estimates(estimates), path)
    else:
        write_table(estimates_table(estimates, with_positions=True), path)
    places = counted(len(estimates.places.names), "cell" if estimates.places.grid else "place")
    return f"Wrote {places} at {counted(len(estimates.times), 'time')} to {path}."
