"""Benchmarks: `python3 -m bench [TOPIC...]`. Each topic is a module with `run(bench)`."""
