import geopandas as gpd
import pandas as pd
import pytest
from shapely import Point, box

from culicast.core.areas import locate, read_areas
from culicast.core.errors import InputError
from culicast.core.schema import Spelling


@pytest.fixture
def areas():
    shapes = [box(14, 40, 15, 41), box(15, 40, 16, 41)]
    return gpd.GeoDataFrame(
        {"area": ["NA", "063"], "name": ["Napoli", "Forlì"]}, geometry=shapes, crs=4326
    )


@pytest.mark.parametrize("name", ["areas.gpkg", "areas.shp", "areas.geojson", "areas.parquet"])
def test_any_format_in_any_crs(areas, tmp_path, name):
    theirs = areas.rename(columns={"area": "SIGLA"}).to_crs(32633)
    (theirs.to_parquet if name.endswith("parquet") else theirs.to_file)(tmp_path / name)
    read = read_areas(tmp_path / name, Spelling(columns={"area": "sigla"}))
    assert read[["area", "name"]].to_numpy().tolist() == [["NA", "Napoli"], ["063", "Forlì"]]
    assert read.total_bounds == pytest.approx([14, 40, 16, 41])


def test_shapes_that_are_no_areas_are_refused(areas, tmp_path):
    areas.assign(geometry=[box(0, 0, 1, 1), Point(0, 0)]).to_file(tmp_path / "point.geojson")
    with pytest.raises(InputError, match="row 2: the shape is not a polygon"):
        read_areas(tmp_path / "point.geojson")
    areas.to_crs(32633).to_file(tmp_path / "bare.shp")
    (tmp_path / "bare.prj").unlink()
    with pytest.raises(InputError, match="no CRS"):
        read_areas(tmp_path / "bare.shp")
    (tmp_path / "cut.geojson").write_text(areas.to_json()[:150])
    with pytest.raises(InputError, match="cannot be read as polygons"):
        read_areas(tmp_path / "cut.geojson")


def test_ids_match_whatever_a_spreadsheet_did_to_them(areas):
    table = pd.DataFrame({"area": ["na", "63", "FORLI", "XX"]})
    assert locate(table, areas)["area"].tolist() == ["NA", "063", "063", "XX"]


def test_points_fall_in_their_area_or_just_off_its_shore(areas):
    table = pd.DataFrame(
        {"area": [None, None, None, "NA"], "lon": [14.5, 15.5, 13.99, 15.5], "lat": 40.5}
    )
    assert locate(table, areas)["area"].tolist() == ["NA", "063", "NA", "NA"]


@pytest.mark.parametrize(
    ("lon", "lat", "remedy"), [(40.5, 14.5, "look swapped"), (13, 40.5, "correct"), (9e5, 4e6, "")]
)
def test_a_point_in_no_area_is_named(areas, lon, lat, remedy):
    with pytest.raises(InputError, match=f"row 7: the point lies in no area; .*{remedy}"):
        locate(pd.DataFrame({"lon": [lon], "lat": [lat]}, index=[7]), areas)
