"""Cameras, poses, geodesy and meshes."""
