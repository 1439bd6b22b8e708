"""Metrics, baselines, backtests and benchmark suites."""
