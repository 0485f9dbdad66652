"""The signals of a list's score: a file for each, and `table.py`, which lists them."""
