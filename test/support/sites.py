"""Labelled tiles of a made-up site, whose scratches mislead the default model."""

import cv2
import numpy as np

from attx_ros.simulation.concrete import concrete, noise
from attx_ros.simulation.cracks import crack_path
from support.scenes import cracked


def site_tile(label, seed):
    """RGB. Rust is as bright as the concrete round it, so only colour shows it."""
    rng = np.random.default_rng([seed, len(label), ord(label[1])])
    grey = concrete((256, 256), 0.2, rng).astype(np.float32)
    for x, y in rng.uniform(30, 226, (5, 2)):
        path = crack_path(np.array([x, y]), np.array([x, y]) + rng.normal(0, 22, 2), 0.15, rng)
        cv2.polylines(grey, [path.astype(np.int32)], False, float(grey.mean() * 0.45), 2)
    ends = [(0, rng.uniform(40, 216)), (256, rng.uniform(40, 216))]
    grey, _ = cracked((256, 256), *ends, 4, depth=0.6 * (label == "crack"), seed=seed, surface=grey)
    stain = (noise((256, 256), (50, 50), rng) > 0.4) * (label == "rust")
    return (grey[..., None] + stain[..., None] * (40, -13, -38)).clip(0, 255).astype(np.uint8)


def write_site(folder, labels, seeds):
    for label in labels:
        (folder / label).mkdir(parents=True, exist_ok=True)
        for seed in seeds:
            cv2.imwrite(str(folder / label / f"{seed}.png"), site_tile(label, seed)[..., ::-1])
    return folder
