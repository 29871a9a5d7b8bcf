"""Speed targets, as ratios measured in one run. `python -m benchmarks.NAME` runs one group."""
