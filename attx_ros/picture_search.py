"""Finding the pictures under a folder."""

import logging
import os
from functools import cache
from pathlib import Path

from attx_ros.errors import AttxError

log = logging.getLogger(__name__)

SUFFIXES = frozenset({".jpg", ".jpeg", ".png", ".tif", ".tiff", ".bmp", ".webp"})
_UNREAD_SUFFIXES = frozenset({".arw", ".avif", ".cr2", ".cr3", ".dng", ".heic", ".heif", ".nef"})


def _is_hidden(name: str) -> bool:
    return name.startswith(".") or name == "lost+found"


@cache
def _warn_of_unread(first: Path, count: int) -> None:
    log.warning("%s: not examined; convert it to JPEG (pictures of such formats: %d)", first, count)


def find_images(path: Path) -> list[Path]:
    """List a file, or the pictures anywhere under a folder, in order. Hidden files are skipped.

    A folder that cannot be listed is among them, so that it fails by name when it is read.
    """
    if path.is_file():
        return [path]
    if not path.is_dir():
        raise AttxError(f"{path}: no such file or folder")
    found: list[Path] = []
    unread: list[Path] = []
    root, entered = path.resolve(), set()

    def is_new(folder: Path) -> bool:
        """Follow a link once, and not to what holds the root or lies in it."""
        real = folder.resolve()
        is_known = real in entered or (
            real != root / folder.relative_to(path)
            and (root.is_relative_to(real) or real.is_relative_to(root))
        )
        if not is_known:
            entered.add(real)
        return not is_known

    walk = os.walk(path, onerror=lambda error: found.append(Path(error.filename)), followlinks=True)
    for folder, inner, names in walk:
        inner[:] = [n for n in sorted(inner) if not _is_hidden(n) and is_new(Path(folder, n))]
        files = [Path(folder, name) for name in names if not _is_hidden(name)]
        found += (file for file in files if file.suffix.lower() in SUFFIXES)
        unread += (file for file in files if file.suffix.lower() in _UNREAD_SUFFIXES)
    # Cameras often save a raw file beside each JPEG.
    stems = {file.stem for file in found}
    if alone := [file for file in unread if file.stem not in stems]:
        _warn_of_unread(min(alone), len(alone))
    return sorted(found)
