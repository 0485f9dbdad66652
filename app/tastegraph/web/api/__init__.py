"""The REST API: its routes, and the gateway that runs them."""
