import os
from pathlib import Path

import pytest
from click.testing import CliRunner
from hypothesis import settings

from probtext.cli import main
from probtext.resources import count_usable_cores
from tests.stories import generate_stories, write_stories

ROOT = Path(__file__).parent.parent
DATA = Path(os.environ.get("PROBTEXT_DATA", ROOT.parent / "shared" / "data")).resolve()

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_auto_num_workers(config):
    """One worker for each usable core, up to 8. Workers cannot print, so -s gets none."""
    return 0 if config.option.capture == "no" else min(count_usable_cores(), 8)


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PROBTEXT_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session", params=["cpu", "cuda"])
def device(request):
    """Each back end's name. The CUDA tests are skipped where there is no GPU."""
    if request.param == "cuda":
        runtime = pytest.importorskip("cupy").cuda.runtime
        try:
            runtime.getDeviceCount()
        except runtime.CUDARuntimeError:
            pytest.skip("there is no CUDA device")
    return request.param


@pytest.fixture(scope="session")
def find_data():
    """A function that returns the path of an external data file, or skips the test if it is absent."""

    def find_path(name):
        if not (DATA / name).exists():
            pytest.skip(f"{name} is external data: set PROBTEXT_DATA to the directory that holds it")
        return DATA / name

    return find_path


@pytest.fixture(scope="session")
def cli():
    """Run the command line in this process."""

    def invoke_cli(*arguments, stdin=None):
        return CliRunner().invoke(main, [str(a) for a in arguments], input=stdin, catch_exceptions=False)

    return invoke_cli


@pytest.fixture(scope="session")
def stories_csv(tmp_path_factory):
    """300 generated stories with the topics common, middling and rare."""
    return write_stories(tmp_path_factory.mktemp("stories") / "stories.csv", generate_stories(300))
