import json
import logging
from contextlib import ExitStack

import pytest
from hypothesis import given
from hypothesis import strategies as st

from culicast.core.errors import InputError, UnreachableError
from culicast.sources import web
from culicast.sources.street import client, connect, ground, kartaview, mapillary, panoramax
from culicast.sources.street.client import Aim, GoneError, UnusableError
from imagery_servers import SECRET, Reply, as_json, redirect
from street_servers import EARTH, Capture, Town, at, drive, graph_error

OPEN = ("mapillary", "panoramax", "kartaview")
BOX = ground.Box(*at(-100, -100), *at(100, 100))
AIM = Aim(10, 5, 60)


@pytest.fixture
def town(monkeypatch):
    with Town(drive("a", range(-90, 91, 20), north=7)) as town:
        yield town.use(monkeypatch)


@pytest.fixture
def service(town, tmp_path):
    return lambda name: connect(name, tmp_path, licensed=True)


def first_image(service):
    return service.image(service.search(BOX)[0], AIM, bytes)


@pytest.mark.parametrize("name", OPEN)
def test_a_service_lists_a_shot_and_sends_it(town, service, name):
    assert service(name).search(BOX) != []
    town.captures = [Capture("7", 3, 4, heading=360, sequence="s")]
    (shot,) = service(name).search(BOX)
    assert shot[:5] == ("7", pytest.approx(at(3, 4)), 0, True, "2024-05-01")
    assert shot.credit == f"ana, {service(name).title}"
    assert first_image(service(name)).startswith(b"\xff\xd8")
    town.captures = []
    assert service(name).search(BOX) == []


@pytest.mark.parametrize("name", OPEN)
def test_full_boxes_are_split_and_pages_turned(town, service, monkeypatch, name):
    monkeypatch.setattr(mapillary, "MOST_ENTRIES", 4)
    monkeypatch.setattr(panoramax, "MOST_ENTRIES", 4)
    town.page_size, town.crowd = 2, 8
    assert sorted(shot.id for shot in service(name).search(BOX)) == [f"a{n}" for n in range(10)]


def test_a_search_that_cannot_be_finished_is_not_passed_off_as_whole(town, service):
    town.crowd = -1
    with pytest.raises(UnreachableError, match="smallest search"):
        service("mapillary").search(BOX)
    page = {"status": {"apiCode": 600}, "result": {"data": [{"id": 1}], "hasMoreData": True}}
    town.trouble["kartaview"] = [as_json(page)] * 2
    with pytest.raises(UnreachableError, match="repeats its pages"):
        service("kartaview").search(BOX)
    town.trouble["panoramax"] = [Reply(200, b"<html>")] * web.ATTEMPTS
    with pytest.raises(UnreachableError, match="cannot be read"):
        service("panoramax").search(BOX)


def test_absent_and_absurd_fields_are_unknown(town, service, caplog):
    point = {"coordinates": [1, 2]}
    entries = [
        {"id": 1, "geometry": point},
        {"id": 2, "geometry": point, "compass_angle": -1, "captured_at": 0, "creator": None},
        {"id": 3, "geometry": point, "compass_angle": "NaN", "captured_at": 4e12},
        {"id": 4, "geometry": point, "computed_compass_angle": 0, "compass_angle": 77},
        *({"id": 5}, {"geometry": point}, None, {"id": 6, "geometry": {"coordinates": [1, 99]}}),
    ]
    town.trouble["mapillary"] = [as_json({"data": entries})]
    shots = service("mapillary").search(BOX)
    assert [(s.heading, s.taken, s.credit) for s in shots] == [
        (heading, "", "Mapillary") for heading in (None, None, None, 0)
    ]
    assert "left out 4 entries" in caplog.text


def test_recorded_replies_are_understood(town, service, reference_data):
    def recorded(name):
        return (reference_data / "api" / f"{name}.json").read_bytes()

    page = as_json({"data": [json.loads(recorded("mapillary_image"))]})
    town.trouble["mapillary"] = [Reply(403, recorded("mapillary_error_rate_limit")), page]
    (shot,) = service("mapillary").search(BOX)
    assert shot[2:5] == (pytest.approx(1.2866, abs=1e-4), False, "2019-07-21")
    assert town.waits == [60]
    town.trouble["mapillary"] = [Reply(500, recorded("mapillary_error_bad_token"))]
    with pytest.raises(InputError, match="MAPILLARY_TOKEN"):
        service("mapillary").search(BOX)
    town.trouble["panoramax"] = [Reply(200, recorded("panoramax_search"))]
    (shot,) = service("panoramax").search(BOX)
    assert shot[2:7] == (0, True, "2022-05-03", "", "User, Panoramax")


def test_throttling_is_waited_out(town, service):
    town.trouble["mapillary"] = [graph_error(403, 4)]
    town.trouble["panoramax"] = [Reply(429, headers={"Retry-After": "30"})]
    assert len(service("mapillary").search(BOX)) == len(service("panoramax").search(BOX)) == 10
    assert town.waits == [60, 30]


def test_kartaview_keeps_to_its_hourly_calls_across_runs(town, service, monkeypatch):
    monkeypatch.delenv("KARTAVIEW_TOKEN")
    monkeypatch.setattr(kartaview, "CALLS_AN_HOUR", 1)
    service("kartaview").search(BOX)
    with pytest.raises(UnreachableError, match=r"used up; try again in 3,[56]\d\d s"):
        service("kartaview").search(BOX)
    assert len(town.asked) == 1


def test_an_expired_link_is_renewed_and_a_cut_off_download_repeated(town, service):
    whole = first_image(service("mapillary"))
    town.asked.clear()
    town.trouble["pictures"], town.cuts = [Reply(403)], [100]
    assert first_image(service("mapillary")) == whole
    assert [asked.rest for asked in town.asked_of("mapillary")] == ["images", "a0", "a0", "a0"]


def test_images_that_are_gone_or_too_large(town, service, monkeypatch):
    town.trouble["pictures"] = [Reply(404)]
    with pytest.raises(GoneError):
        first_image(service("panoramax"))
    shot = service("panoramax").search(BOX)[0]._replace(links=("file:///photo.jpg", "\0", ""))
    with pytest.raises(GoneError, match="no image"):
        service("panoramax").image(shot, AIM, bytes)
    monkeypatch.setattr(client, "MAX_IMAGE_BYTES", 100)
    with pytest.raises(UnusableError, match="over"):
        first_image(service("panoramax"))


@pytest.mark.parametrize("name", ["mapillary", "kartaview"])
def test_a_token_goes_only_to_its_own_host(town, service, caplog, name):
    caplog.set_level(logging.DEBUG)
    with ExitStack() as stack:
        town.store = stack.enter_context(Town(town.captures))
        first_image(service(name))
        town.trouble[name] = [redirect(f"{town.store.address}/elsewhere")]
        with pytest.raises(InputError) as refused:
            service(name).search(BOX)
    assert SECRET in repr([(a.query, a.headers.items()) for a in town.asked])
    assert [asked.route for asked in town.store.asked] == ["pictures", "elsewhere"]
    elsewhere = repr([(a.query, a.headers.items()) for a in town.store.asked])
    assert SECRET not in elsewhere + caplog.text + str(refused.value)


@pytest.mark.parametrize(
    ("name", "variable"), [("mapillary", "MAPILLARY_TOKEN"), ("street-view", "GOOGLE_MAPS_API_KEY")]
)
@pytest.mark.parametrize("token", ["", f"wrong-{SECRET}", f"{SECRET}\n{SECRET}"])
def test_a_bad_token_is_named_and_not_shown(town, service, monkeypatch, name, variable, token):
    monkeypatch.setenv(variable, token)
    with pytest.raises(InputError, match=variable) as refused:
        service(name).search(BOX)
    assert SECRET not in str(refused.value)
    assert len(town.asked) <= 1


@given(st.floats(-170, 170), st.floats(-70, 70), st.floats(1, 60), st.floats(0, 360))
def test_the_flat_earth_is_near_enough(lon, lat, metres, heading):
    end = ground.moved((lon, lat), metres, heading)
    true_heading, _, true_metres = EARTH.inv(lon, lat, *end)
    assert true_metres == pytest.approx(metres, rel=0.01)
    assert ground.apart(true_heading, heading) < 0.3
    assert ground.apart(ground.sight((lon, lat), end)[1], heading) < 1e-3
