"""The measurements that the documentation quotes. See `python -m benchmarks --help` and docs/benchmarks.md.

A function `tabulate_TABLE(context)` in `benchmarks/MODULE.py` returns the table named `MODULE.TABLE`.
"""
