"""Folders of labelled tiles: SDNET2018 as published, or one folder for each class."""

import logging
import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from attx_ros.arrays import Flags, Pixels
from attx_ros.errors import AttxError
from attx_ros.vision.images import find_images, read_image
from attx_ros.vision.tiling import TILE_PX

log = logging.getLogger(__name__)

_CRACKED = {"crack", "cracks", "cracked", "positive", "cd", "cw", "cp"}
_CLEAR = {"clear", "noncracked", "uncracked", "noncrack", "nocrack", "negative", "ud", "uw", "up"}
_SDNET_NAME = re.compile(r"(?P<photo>\d+)-(?P<number>\d+)(_\d)?")
SDNET_ROWS, SDNET_COLUMNS = 14, 18


@dataclass(frozen=True)
class Tile:
    """A picture and whether it shows a crack."""

    path: Path
    cracked: bool

    @property
    def place(self) -> tuple[str, int, int] | None:
        """The SDNET2018 photo, row and column that the name gives, if it is such a name."""
        name = _SDNET_NAME.fullmatch(self.path.stem)
        if name is None:
            return None
        return name["photo"], *divmod(int(name["number"]) - 1, SDNET_COLUMNS)


def read_tiles(folder: Path) -> list[Tile]:
    """List the pictures in class folders, in path order, without SDNET2018's duplicates."""
    copies: dict[object, list[Tile]] = defaultdict(list)
    ignored = set()
    for path in find_images(folder):
        label = re.sub(r"[^a-z]", "", path.parent.name.lower())
        if label in _CRACKED | _CLEAR:
            tile = Tile(path, label in _CRACKED)
            is_sdnet = len(label) == 2 and tile.place
            copies[(path.parent.parent, tile.place) if is_sdnet else path].append(tile)
        elif label != "masks":
            ignored.add(path.parent)
    if not copies:
        raise AttxError(f"{folder}: no pictures in class folders such as crack/ and clear/")
    for other in sorted(ignored):
        log.warning("%s: left out, as its name means neither crack nor clear", other)
    for first, *others in copies.values():
        for other_tile in others:
            if other_tile.cracked != first.cracked:
                log.warning("%s and %s disagree; using the first", first.path, other_tile.path)
    return [tiles[0] for tiles in copies.values()]


def by_photo(tiles: Iterable[Tile]) -> dict[str, list[Tile]]:
    """Group SDNET2018 tiles by the photo that they were cut from."""
    photos = defaultdict(list)
    for tile in tiles:
        if tile.place is None or tile.place[1] >= SDNET_ROWS:
            raise AttxError(f"{tile.path}: not named PHOTO-NUMBER like an SDNET2018 deck tile")
        photos[tile.place[0]].append(tile)
    return dict(sorted(photos.items()))


def join_photo(tiles: Iterable[Tile], *, colour: bool) -> tuple[Pixels, Flags]:
    """Put one photo's tiles back together; also return which (row, column) is cracked."""
    shape = (SDNET_ROWS * TILE_PX, SDNET_COLUMNS * TILE_PX, *([3] if colour else []))
    photo = np.full(shape, 180, np.uint8)
    cracked = np.zeros((SDNET_ROWS, SDNET_COLUMNS), bool)
    for tile in tiles:
        _, row, column = tile.place or ("", 0, 0)
        window = photo[row * TILE_PX :, column * TILE_PX :][:TILE_PX, :TILE_PX]
        window[:] = read_image(tile.path, colour=colour)
        cracked[row, column] = tile.cracked
    return photo, cracked
