"""Metrics, judges, baselines and sweeps."""
