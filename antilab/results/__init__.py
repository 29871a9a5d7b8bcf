"""Logs, and the measures and intervals computed from them. Nothing here runs a filter."""
