"""Presets, the RViz view and the DDS profile, installed as `attx_config`."""
