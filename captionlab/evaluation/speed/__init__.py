"""Latency, and quality against it."""
