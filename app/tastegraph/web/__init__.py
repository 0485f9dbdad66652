"""The HTTP application: the API, the dashboard, and what they share."""
