"""Sparse rows, top-K products, regressions and block runners. Nothing here knows of users or items."""
