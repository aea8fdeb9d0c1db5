import pytest

import ribolex
from ribolex.cli.main import main


@pytest.fixture(scope="session")
def demo(tmp_path_factory):
    """The folder of `ribolex demo`, which no test may change."""
    folder = tmp_path_factory.mktemp("demo") / "out"
    assert main(["demo", "-o", str(folder)]) == 0
    return folder


@pytest.fixture(scope="session")
def demo_model(demo):
    return ribolex.load_model(demo)


@pytest.fixture
def cli(capfd, tmp_path, monkeypatch):
    """Runs a command in `tmp_path`, and gives its status, standard output and standard error."""
    monkeypatch.chdir(tmp_path)

    def run(*words):
        capfd.readouterr()
        return main([str(word) for word in words]), *capfd.readouterr()

    return run
