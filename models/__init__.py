"""Shipped checkpoints, installed as `attx_models`."""
