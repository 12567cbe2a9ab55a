import gc
import os
import tempfile

import pytest
from hypothesis import settings

from tests import support

os.environ["TF_CPP_MIN_LOG_LEVEL"] = "3"
# With hundreds of traced graphs alive, frequent collections take a large share of the time.
gc.set_threshold(100_000, 50, 100)
_cache = tempfile.TemporaryDirectory()
os.environ["MARINESEG_CACHE"] = _cache.name

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def _in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def harbour(tmp_path_factory):
    return support.write_harbour(tmp_path_factory.mktemp("harbour"))


@pytest.fixture(scope="session")
def run(harbour, tmp_path_factory):
    """A tiny CA2HRNet that has learnt the harbour. Tests that use it share one worker."""
    return support.train_tiny(harbour, tmp_path_factory.mktemp("runs") / "run", epochs=25)


@pytest.fixture(scope="session")
def exports(run, tmp_path_factory):
    import marineseg

    folder = tmp_path_factory.mktemp("exports")
    formats = ("savedmodel", "onnx", "openvino", "litert")
    return {name: marineseg.export(run, name, folder / name) for name in formats}


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if "run" in item.fixturenames:
            item.add_marker(pytest.mark.xdist_group("trained"))
