"""Fetches the two archives of the MassMIND data set."""

import zipfile
from collections.abc import Mapping
from pathlib import Path

import gdown

from data_tools.errors import InputError

LICENCE = (
    "MassMIND is by Nirgudkar et al., under CC BY-NC-SA 4.0: credit them, use it for no "
    "commercial purpose, and share what you derive from it on the same terms.\n"
    "https://creativecommons.org/licenses/by-nc-sa/4.0/"
)
STALL_SECONDS = 60
ARCHIVES = {
    "Images.zip": "https://drive.google.com/uc?id=1T572f0oqy5JmuTvVEwkSUeXLWOSHl4hL",
    "Segmentation_Masks.zip": "https://drive.google.com/uc?id=1pHp480_Q-s72RoDf1nD7ERzsv9yZTDE1",
}


def download(folder: Path, archives: Mapping[str, str] = ARCHIVES) -> None:
    """Goes on from any part that an earlier try left, and keeps archives that are complete."""
    folder.mkdir(parents=True, exist_ok=True)
    for name, url in archives.items():
        file, cause = folder / name, f"{folder / name} is not a zip archive; delete it"
        try:
            if not file.exists():
                gdown.download(
                    url, str(file), resume=True, use_cookies=False, timeout=STALL_SECONDS
                )
        except (OSError, gdown.exceptions.DownloadError) as error:
            cause = type(error).__name__
        if not zipfile.is_zipfile(file):
            by_hand = "".join(
                f"\n  {link}  as  {folder / target}" for target, link in archives.items()
            )
            raise InputError(
                f"{name} could not be downloaded ({cause}). Run this again to go on from where "
                f"it stopped, or save these from a browser:{by_hand}"
            )
