"""The layout of a stored model. Kernels do not check bounds, so raise the number, with a migration, when it changes."""

FORMAT = 1
