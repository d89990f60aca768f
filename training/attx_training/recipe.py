"""Recipe files: everything that decides a training run."""

from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import Field, field_validator, model_validator

from attx_ros.config import Strict, read_yaml, validated
from attx_ros.errors import AttxError
from attx_ros.vision.checkpoint import Classifier, Dense
from attx_training.degradations import DEGRADATIONS

Share = Annotated[float, Field(ge=0, le=1)]
RECIPES = Path(__file__).parent / "recipes"


class Schedule(Strict):
    """A linear warm-up and a cosine decay."""

    optimiser: Literal["adamw", "muon"] = "adamw"
    epochs: int = Field(gt=0)
    warmup_epochs: float = Field(ge=0)
    batch_size: int = Field(gt=1)
    rate: float = Field(gt=0)
    weight_decay: float = Field(ge=0)


class TileSplit(Strict):
    """The paper's split: tiles at random, so photos of one slab fall on both sides."""

    by: Literal["tile"]
    shares: tuple[Share, Share, Share] = (0.7, 0.15, 0.15)


class SlabSplit(Strict):
    """Whole slabs, named in `slabs.csv`, are kept for the test and whole photos for validation."""

    by: Literal["slab"]
    test_slabs: tuple[int, ...]
    validation_photos: tuple[int, ...]


class Focal(Strict):
    """Focal loss; alpha is the weight of cracked tiles."""

    alpha: Share = 0.75
    gamma: float = Field(2, ge=0)


class Pictures(Strict):
    """A folder of pictures with a mask for each, or without masks if none shows a crack."""

    images: Path
    masks: Path | None = None
    share: float = Field(gt=0)
    clear_weight: float = Field(1, gt=0)
    zoom: tuple[float, float] = (1, 1)
    validation_every: int = Field(8, ge=2)
    leave_out: tuple[str, ...] = ()


class Scenes(Strict):
    """What a dense network's batches are drawn from, by relative share."""

    steps_per_epoch: int = Field(gt=0)
    tiles_share: float = Field(gt=0)
    drawn_share: float = Field(ge=0)
    drawn_crack_weight: float = Field(1, gt=0)
    pictures: dict[str, Pictures] = {}


class Recipe(Strict):
    """One training run. Paths are relative to the data folder."""

    format_version: Literal[1] = 1
    name: str
    seed: int = Field(42, ge=0)
    architecture: Classifier | Dense = Field(discriminator="kind")
    start_from: str = Field("imagenet", description="imagenet, scratch, or a checkpoint")
    start_share: Share = Field(
        0, description="if set, the last epoch is kept, averaged with this share of the start"
    )
    tiles: Path = Path()
    split: TileSplit | SlabSplit = Field(discriminator="by")
    degradations: dict[str, Share] = {}
    focal: Focal = Focal()
    scenes: Scenes | None = None
    schedule: Schedule

    @field_validator("degradations")
    @classmethod
    def _known(cls, chosen: dict[str, float]) -> dict[str, float]:
        if unknown := chosen.keys() - DEGRADATIONS.keys():
            raise ValueError(f"no such degradation {min(unknown)}; use {', '.join(DEGRADATIONS)}")
        return chosen

    @model_validator(mode="after")
    def _scenes_match_network(self) -> Self:
        if isinstance(self.architecture, Dense) != (self.scenes is not None):
            raise ValueError("scenes go with the dense architecture, and only with it")
        return self


def read_recipe(name_or_path: str) -> Recipe:
    """Read a shipped recipe by name, or a recipe file."""
    shipped = {path.stem: path for path in RECIPES.glob("*.yaml")}
    path = shipped.get(name_or_path, Path(name_or_path))
    if not path.is_file():
        raise AttxError(f"{path}: not a file, nor one of the recipes {', '.join(sorted(shipped))}")
    return validated(Recipe, read_yaml(path), path)
