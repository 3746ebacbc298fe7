from concurrent.futures import ThreadPoolExecutor

import pytest

from culicast.core.errors import InputError, RefusedError
from culicast.lifecycle import retraining
from culicast.lifecycle.gate import judging, promotion
from culicast.lifecycle.params import GateParams, set_params
from culicast.lifecycle.registry import audit
from culicast.lifecycle.registry.versions import Registry
from helpers import MODEL, train_version


@pytest.fixture
def registry(with_challenger):
    return Registry(with_challenger)


def moves(registry):
    return [(e.action, e.previous, e.version) for e in audit.history(registry, MODEL)]


def test_a_later_version_waits_for_an_operator(registry, monkeypatch):
    assert registry.aliases(MODEL) == {"champion": 1, "challenger": 2}
    monkeypatch.setenv("CULICAST_USER", "night shift")
    event = promotion.promote(registry, MODEL, 2, reason="a new season")
    assert registry.aliases(MODEL) == {"champion": 2}
    assert moves(registry) == [("promote", None, 1), ("challenge", None, 2), ("promote", 1, 2)]
    assert audit.history(registry, MODEL)[-1] == event
    assert (event.who, event.reason, event.forced) == ("night shift", "a new season", False)
    assert (event.evidence["gate"], event.evidence["champion"]) == ("passed", 1)


def test_a_verdict_against_another_champion_does_not_count(registry, inputs):
    train_version(registry.workspace, inputs)
    promotion.promote(registry, MODEL, 2)
    with pytest.raises(RefusedError, match="not judged against the present champion"):
        promotion.promote(registry, MODEL, 3)
    judging.judge(registry, registry.version(MODEL, 3), GateParams())
    promotion.promote(registry, MODEL, 3)
    assert [promotion.rollback(registry, MODEL).version for _ in range(2)] == [2, 1]
    with pytest.raises(InputError, match="no earlier champion"):
        promotion.rollback(registry, MODEL)


def test_force_needs_a_reason_and_is_logged(registry):
    promotion.promote(registry, MODEL, 2)
    with pytest.raises(InputError, match="--force needs --reason"):
        promotion.promote(registry, MODEL, 1, force=True)
    assert promotion.promote(registry, MODEL, 1, force=True, reason="drill").forced


def test_a_rollback_freezes_automatic_promotion(registry, inputs):
    workspace = registry.workspace
    set_params(workspace, ["promotion=auto"])
    assert retraining.settle(workspace, MODEL, 2)["aliases"] == ["champion"]
    promotion.rollback(registry, MODEL, "complaints")
    assert train_version(workspace, inputs)["aliases"] == ["challenger"]
    promotion.set_frozen(registry, MODEL, False)
    assert retraining.settle(workspace, MODEL, 2)["aliases"] == []  # it was rolled back
    assert retraining.settle(workspace, MODEL, 3)["aliases"] == ["champion"]


def test_an_alias_moved_in_mlflow_rolls_back_to_the_logged_champion(registry):
    registry.client.set_registered_model_alias(MODEL, "champion", "2")
    assert promotion.rollback(registry, MODEL).version == 1


@pytest.mark.parametrize("alias_moved", [False, True])
def test_a_crash_during_promotion_leaves_a_true_history(registry, monkeypatch, alias_moved):
    move = registry.client.set_registered_model_alias

    def crash(*arguments):
        if alias_moved:
            move(*arguments)
        raise KeyboardInterrupt

    before = moves(registry)
    with monkeypatch.context() as patch:
        patch.setattr(registry.client, "set_registered_model_alias", crash)
        with pytest.raises(KeyboardInterrupt):
            promotion.promote(registry, MODEL, 2)
    assert moves(registry) == before + [("promote", 1, 2)] * alias_moved
    promotion.promote(registry, MODEL, 2)
    assert registry.aliases(MODEL) == {"champion": 2}
    promotion.rollback(registry, MODEL)
    assert moves(registry) == [*before, ("promote", 1, 2), ("rollback", 2, 1)]


def test_racing_promotions_make_one_chain(registry, monkeypatch):
    monkeypatch.setattr(promotion, "_check_usable", lambda *_: None)  # so that they truly collide
    with ThreadPoolExecutor(6) as pool:
        list(
            pool.map(lambda n: promotion.promote(registry, MODEL, n % 2 + 1, True, "x"), range(18))
        )
    chain = [move for move in moves(registry) if move[0] == "promote"]
    assert len(chain) > 2
    assert [move[1] for move in chain[1:]] == [move[2] for move in chain[:-1]]
    assert chain[-1][2] == registry.aliases(MODEL)["champion"]


def test_a_run_does_not_judge_a_former_champion_again(registry):
    promotion.promote(registry, MODEL, 2)
    verdict = registry.version(MODEL, 1).verdict
    assert retraining.settle(registry.workspace, MODEL, 1)["aliases"] == []
    assert registry.version(MODEL, 1).verdict == verdict
