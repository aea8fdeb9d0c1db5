import os
from pathlib import Path

import numpy as np
import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "quick",
    derandomize=True,
    deadline=None,
    max_examples=60,
    database=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow],
)
settings.load_profile("quick")


@pytest.fixture(scope="session", autouse=True)
def cache_folder(tmp_path_factory):
    """No test, and no command that one starts, touches the user's cache."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("RIBOLEX_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(scope="session")
def data():
    """The folder of real data. A test that takes it is skipped unless RIBOLEX_DATA is set."""
    if not os.environ.get("RIBOLEX_DATA"):
        pytest.skip("RIBOLEX_DATA is not set")
    folder = Path(os.environ["RIBOLEX_DATA"]).resolve()
    assert folder.is_dir(), f"RIBOLEX_DATA names {folder}, which is no folder"
    return folder
