"""Networks, checkpoints, tiling and the engines that score tiles."""
