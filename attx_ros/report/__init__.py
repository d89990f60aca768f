"""Exports, the report and its review server."""
