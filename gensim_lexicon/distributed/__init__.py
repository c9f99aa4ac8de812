"""Data-parallel training on Dask: each worker trains a replica on its shards, and the deltas are merged.

This package is imported only when a call has `client=`.
"""
