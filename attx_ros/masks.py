"""Pixel masks: which picture each belongs to, and which of its values mean a crack."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from difflib import SequenceMatcher
from pathlib import Path

import numpy as np

from attx_ros.arrays import Flags
from attx_ros.errors import ImageError
from attx_ros.vision.images import read_image

# A tile with less crack than this is barely touched, and counts as neither class.
LEAST_CRACK_PX = 30
_WORDS = r"masks?|labs?|labels?|gt|ground.?truths?|ann|annotations?"
_MASK_FOLDER = re.compile(rf"(.*[-_ ])?({_WORDS})", re.IGNORECASE)
_MASK_ENDING = re.compile(rf"[-_ ]({_WORDS})$", re.IGNORECASE)


def is_mask(path: Path, root: Path) -> bool:
    """Tell a mask by its name, such as `a_mask.png`, or by a folder's, such as `train_lab`."""
    folders = path.relative_to(root).parts[:-1]
    return bool(_MASK_ENDING.search(path.stem)) or any(map(_MASK_FOLDER.fullmatch, folders))


class Masks:
    """A data set's masks. Only their brightest value is crack, so UAV75's formwork is not."""

    def __init__(self, paths: Iterable[Path]) -> None:
        self._by_stem: dict[str, list[Path]] = defaultdict(list)
        self._brightest = 1
        for path in paths:
            self._by_stem[_MASK_ENDING.sub("", path.stem)].append(path)
            if self._brightest < 255:
                with suppress(ImageError):
                    self._brightest = max(self._brightest, int(read_image(path, colour=True).max()))

    def path_for(self, picture: Path) -> Path | None:
        """Return the mask of the same stem; of several, the one whose path is most alike."""
        return max(
            self._by_stem.get(picture.stem, ()),
            key=lambda mask: SequenceMatcher(None, str(mask), str(picture)).ratio(),
            default=None,
        )

    def cracks(self, picture: Path, shape: Sequence[int]) -> Flags:
        """Return which of a picture's pixels are crack."""
        if (path := self.path_for(picture)) is None:
            raise ImageError(f"{picture}: has no mask")
        crack = read_image(path, colour=True).max(2) >= 0.9 * self._brightest
        if crack.shape != tuple(shape[:2]):
            raise ImageError(f"{path}: not the size of {picture}")
        if crack.mean() > 0.75:
            raise ImageError(f"{path}: nearly all is marked; cracks must be bright on black")
        return np.asarray(crack)
