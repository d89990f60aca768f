"""Scoring models and surveys against ground truth."""
