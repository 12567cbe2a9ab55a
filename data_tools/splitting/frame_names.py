"""What file names tell of frames: which are copies of one, and which follow each other."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from pathlib import PurePosixPath

from natsort import natsorted

from data_tools.dataset import Frame
from data_tools.formats.folders import is_structural

_CHANGES = r"aug|augmented|[hv]?flip|flipped|mirror|mirrored|rot|rotated|crop|bright|noise|blur"
_COPY_MARK = re.compile(
    r"^(copy of |aug(mented)?[-_]?\d+[-_](?=.)|aug(mented)?[-_])"
    r"|((_(jpe?g|png|bmp|tiff?|webp))?\.rf\.\w+"
    rf"|[-_ .]+({_CHANGES}|copy|副本)[-_ ]?\d*( \(\d+\))?)+$"
)
_HASH_PREFIX = re.compile(r"[0-9a-f]{8}[0-9a-f-]*[-_](?=.)")
# A "copy mark" that joins more of the data than this is a part of the name, such as a month.
LARGEST_FAMILY_SHARE = 1 / 3


def original_names(frames: Sequence[Frame]) -> dict[Frame, str]:
    """Each frame's path less its suffix, and less what copying or uploading added to its name."""
    paths = {frame: PurePosixPath(frame.name.lower()) for frame in frames}
    prefixes = {frame: _HASH_PREFIX.match(path.stem) for frame, path in paths.items()}
    # Unlike a hash, a date is shared by many frames.
    uses = Counter(prefix[0] for prefix in prefixes.values() if prefix)
    uploaded, names = {}, {}
    for frame, path in paths.items():
        prefix = prefixes[frame]
        stem = path.stem[prefix.end() :] if prefix and uses[prefix[0]] == 1 else path.stem
        folder = "/".join(part for part in path.parts[:-1] if not is_structural(part))
        uploaded[frame], names[frame] = f"{folder}/{stem}", f"{folder}/{_COPY_MARK.sub('', stem)}"
    sizes, largest = Counter(names.values()), max(LARGEST_FAMILY_SHARE * len(frames), 3)
    # Frames that only a hash or a split folder tells apart are not copies.
    repeats = Counter(uploaded.values())
    return {
        frame: str(paths[frame].with_suffix(""))
        if sizes[name] > largest or repeats[uploaded[frame]] > 1
        else name
        for frame, name in names.items()
    }


def originals(
    frames: Sequence[Frame],
) -> tuple[dict[Frame, str], Callable[[Sequence[Frame]], list[Frame]]]:
    """One frame for each original name, in natural order, and a function that adds their copies."""
    families = defaultdict(list)
    for frame, name in original_names(frames).items():
        families[name].append(frame)
    names = {families[name][0]: name for name in natsorted(families)}
    return names, lambda firsts: [frame for first in firsts for frame in families[names[first]]]
