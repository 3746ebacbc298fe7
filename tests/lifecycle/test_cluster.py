import pytest

from culicast.core.errors import CulicastError, InputError, UnreachableError
from culicast.lifecycle.compute import cluster
from culicast.lifecycle.compute.shared_ray import shared_ray
from processes import free_ports


@pytest.mark.parametrize("scheme", ["", "ray://"])
def test_a_cluster_that_is_down_is_named_at_once(scheme, monkeypatch):
    monkeypatch.setenv("RAY_ADDRESS", address := f"{scheme}127.0.0.1:{free_ports(1)[0]}")
    with pytest.raises(UnreachableError, match=f"does not answer at {address}"), shared_ray():
        pass


@pytest.mark.parametrize("address", ["127.0.0.1", "127.0.0.1:ray", "http://127.0.0.1:8265"])
def test_an_address_must_be_a_host_and_a_port(address, monkeypatch):
    monkeypatch.setenv("RAY_ADDRESS", address)
    with pytest.raises(InputError, match="HOST:PORT"), shared_ray():
        pass


def test_lost_nodes_are_waited_for_but_not_for_ever(monkeypatch):
    def check(at_s, nodes):
        monkeypatch.setattr(cluster, "monotonic", lambda: at_s)
        monkeypatch.setattr(cluster, "live_nodes", lambda: nodes)
        watch.check()

    watch = cluster.RoomWatch(has_room=bool)
    check(0, [{"CPU": 1}])
    check(100, [])
    check(110, [{"CPU": 1}])
    check(220, [])
    with pytest.raises(CulicastError, match="Ray lost nodes"):
        check(240, [])
