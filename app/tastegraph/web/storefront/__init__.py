"""The demo's bookshop. Only `tastegraph demo` serves it."""
