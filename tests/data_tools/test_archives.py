import os
import shutil
from pathlib import Path

from data_tools import files, open_dataset


def test_an_unpacked_archive_goes_once_it_is_idle_and_room_is_short(harbour, monkeypatch):
    monkeypatch.setenv("MARINESEG_CACHE", "cache")
    monkeypatch.setattr(files, "MOST_IDLE_BYTES", 0)
    for name in "abc":
        shutil.make_archive(name, "zip", harbour)

    def opened(name):
        return open_dataset(f"{name}.zip").frames[0].source.image

    idle, reopened = opened("a"), opened("b")
    for folder in Path("cache/archives").iterdir():
        os.utime(folder, (0, 0))
    assert opened("b") == reopened and opened("c").exists()
    assert reopened.exists() and not idle.exists()
