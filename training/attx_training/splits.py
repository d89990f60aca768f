"""Splitting labelled tiles into training, validation and test."""

import csv
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from attx_ros.errors import AttxError
from attx_ros.labelled import Tile, by_photo, read_tiles
from attx_training.recipe import Recipe, SlabSplit, TileSplit


class Split(NamedTuple):
    """Three sets of tiles that share none."""

    training: list[Tile]
    validation: list[Tile]
    test: list[Tile]


def _by_tile(tiles: Sequence[Tile], shares: Sequence[float], seed: int) -> Split:
    rng = np.random.default_rng(seed)
    split = Split([], [], [])
    for cracked in (False, True):
        members = [tile for tile in tiles if tile.cracked == cracked]
        ends = np.round(np.cumsum(shares)[:-1] / sum(shares) * len(members)).astype(int)
        for part, chosen in zip(split, np.split(rng.permutation(len(members)), ends), strict=True):
            part.extend(members[index] for index in chosen)
    return split


def _by_slab(tiles: Sequence[Tile], rule: SlabSplit, table: Path) -> Split:
    split = Split([], [], [])
    try:
        with table.open(newline="", encoding="utf-8-sig") as rows:
            slab_of = {row["photo"]: int(row["slab"]) for row in csv.DictReader(rows)}
        for photo, members in by_photo(tiles).items():
            if slab_of[photo] in rule.test_slabs:
                split.test.extend(members)
            elif int(photo) in rule.validation_photos:
                split.validation.extend(members)
            else:
                split.training.extend(members)
    except (OSError, KeyError, ValueError) as error:
        raise AttxError(f"{table}: needs a `photo,slab` row for every photo ({error})") from error
    return split


def split_tiles(recipe: Recipe, data: Path) -> Split:
    """Read the recipe's tiles and split them as it says."""
    folder = data / recipe.tiles
    tiles = read_tiles(folder)
    if isinstance(recipe.split, TileSplit):
        split = _by_tile(tiles, recipe.split.shares, recipe.seed)
    else:
        split = _by_slab(tiles, recipe.split, folder / "slabs.csv")
    for name, part in (("training", split.training), ("validation", split.validation)):
        if len({tile.cracked for tile in part}) < 2:
            raise AttxError(f"{folder}: the {name} part needs both cracked and clear tiles")
    return split
