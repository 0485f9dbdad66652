"""What placements earned, and what A/B tests show. `store.results` keeps the counts."""
