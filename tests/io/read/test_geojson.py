import json

import numpy as np
import pytest

from fieldcast import InputError
from fieldcast.data.places import Places
from fieldcast.io.read.geojson import read_outlines

MUNICH = Places(("a",), np.array([[48.1, 11.5]]))
RING = [[11, 48], [12, 48], [12, 49.5], [11, 48]]
LINE = [[11.5, 48], [11.6, 48.2]]


def shape(kind, coordinates):
    return {"type": kind, "coordinates": coordinates}


def collection(*geometries):
    features = [{"type": "Feature", "properties": None, "geometry": each} for each in geometries]
    return {"type": "FeatureCollection", "features": features}


def outlines(tmp_path, document, encoding="utf-8"):
    text = document if isinstance(document, str) else json.dumps(document)
    (path := tmp_path / "o.geojson").write_text(text, encoding)
    return [line.tolist() for line in read_outlines(path, MUNICH)]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_every_kind_of_geometry_gives_its_lines(tmp_path, encoding):
    document = collection(
        shape("Polygon", [RING, RING[::-1]]),
        shape("MultiPolygon", [[RING], []]),
        shape("LineString", [[11.5, 48, 520], [11.6, 48.2]]),
        {"type": "GeometryCollection", "geometries": [shape("MultiLineString", [LINE])]},
        shape("Point", [11, 48]),
        shape("LineString", []),
        None,
    )
    assert outlines(tmp_path, document, encoding) == [RING, RING[::-1], RING, LINE, LINE]
    assert outlines(tmp_path, shape("LineString", LINE)) == [LINE]


@pytest.mark.parametrize(
    ("document", "message"),
    [
        ("", "not JSON"),
        ('{"type": "Polygon",\n}', "not JSON: .* line 2"),
        pytest.param("[" * 100_000, "not JSON", id="nested"),
        ([LINE], "the document is not a GeoJSON object"),
        ({"type": "Topology"}, "has the type 'Topology'"),
        ({"type": "FeatureCollection"}, "features is missing"),
        (collection(shape("Point", [11, 48])), "no line or polygon"),
        (collection(None, shape("Polygon", [RING[:3]])), r"features\[1\].geometry.coord.* no ring"),
        (shape("Polygon", [[*RING[:3], [11, 49]]]), "end where it began"),
        (shape("Polygon", RING), r"coordinates\[0\]\[0\] is not a position"),
        (shape("LineString", LINE[:1]), "needs two positions"),
        (shape("LineString", [["11", "48"], [12, 48]]), "not a position"),
        (shape("LineString", [[11, np.nan], [12, 48]]), "not a longitude"),
        (shape("LineString", [[691000, 5334000], [692000, 5335000]]), "WGS 84"),
        (shape("LineString", [each[::-1] for each in LINE]), "longitude first"),
    ],
)
def test_a_bad_file_is_refused_with_its_cause(tmp_path, document, message):
    with pytest.raises(InputError, match=f"o.geojson: .*{message}"):
        outlines(tmp_path, document)
