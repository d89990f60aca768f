"""Builders of test input, written from upstream definitions and not from the product."""
