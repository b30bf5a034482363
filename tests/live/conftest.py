import pytest

from tests.live.shop import Shop
from tests.support.control_plane import ControlPlane


@pytest.fixture(scope="module")
def plane():
    with ControlPlane(policy_api=True) as plane:
        plane.start_scheduler()
        yield plane


@pytest.fixture
def shop(plane, tmp_path):
    return Shop(plane, tmp_path)
