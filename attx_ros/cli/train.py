"""`attx train`."""

import json
from argparse import ArgumentParser, Namespace
from pathlib import Path

from attx_ros.errors import AttxError


def configure(parser: ArgumentParser) -> None:
    """Declare the options."""
    parser.add_argument(
        "recipe", help="a recipe file, or a shipped recipe such as attxnet or dense"
    )
    parser.add_argument(
        "--data",
        type=Path,
        required=True,
        metavar="DIR",
        help="what the recipe's paths are relative to",
    )
    parser.add_argument(
        "--out",
        type=Path,
        required=True,
        metavar="DIR",
        help="the run's folder, and in the end a --model",
    )
    parser.add_argument(
        "--start-from",
        metavar="MODEL",
        help="a checkpoint, in place of the recipe's starting weights",
    )
    parser.add_argument("--device", choices=("auto", "cpu", "cuda"), default="auto")


def run(options: Namespace) -> None:
    """Train, or carry on, and print the figures."""
    try:
        from attx_training.recipe import read_recipe
        from attx_training.train import train
    except ModuleNotFoundError as error:
        raise AttxError(
            f"training needs {error.name}; run `pip install '.[train]'` in attx_ros's folder"
        ) from error

    recipe = read_recipe(options.recipe)
    if options.start_from:
        recipe = recipe.model_copy(update={"start_from": options.start_from})
    print(json.dumps(train(recipe, options.data, options.out, options.device), indent=1))
