"""Counting what placements earn.

Credit is a function of one user's stored events (`credit`). When those change, the user is queued, their credit is
worked out again, and the totals take the difference from what was credited before (`ledger`). So no retry, order of
arrival or choice of replica can change a total.
"""
