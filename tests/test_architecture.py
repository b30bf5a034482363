"""The architecture page's recipe for a new rule works as written."""

import re
from pathlib import Path

import pytest

from kubeplace.solver import api
from kubeplace.solver.greedy.profile import DEFAULT_FILTERS, Profile
from kubeplace.solver.greedy.registry import PLUGINS
from kubeplace.solver.problem import translate
from tests.support.builders import cluster, node, replicated

PAGE = Path(__file__).parents[1] / "docs" / "architecture.md"


@pytest.fixture
def scheduler(monkeypatch):
    """A configuration with the page's rule, listed where the page says."""
    names = {}
    for block in re.findall(r"^```python\n(.*?)^```$", PAGE.read_text(), re.MULTILINE | re.DOTALL):
        exec(block, names)
    monkeypatch.setitem(PLUGINS, "NoisyNeighbours", names["NoisyNeighbours"])
    monkeypatch.setattr(translate, "TRANSLATIONS", (*translate.TRANSLATIONS, names["translate_noisy_neighbours"]))
    return api.SchedulerConfig((Profile(filters=(*DEFAULT_FILTERS, "NoisyNeighbours")),))


def test_one_plugin_and_one_translation_add_a_rule(scheduler):
    shop = cluster([node(name) for name in "abc"], replicated("web", ["a", "b"], labels={"noisy": "disk"}))
    plain = api.solve(shop, api.Options(goal=api.Goal.CONSOLIDATE))
    ruled = api.solve(shop, api.Options(goal=api.Goal.CONSOLIDATE, scheduler=scheduler))

    assert len(plain.freed_nodes) == 2
    assert (ruled.status, ruled.freed_nodes) == ("optimal", ["c"])
    assert "noisy neighbour" in str(api.verify(shop, plain, api.Options(scheduler=scheduler)))
