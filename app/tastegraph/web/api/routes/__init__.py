"""One module for each group of routes. A route parses, calls one function and returns."""
