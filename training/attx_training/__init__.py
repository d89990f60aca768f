"""Offline training of attx_ros checkpoints, driven by recipe files."""
