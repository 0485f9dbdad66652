"""The dashboard's pages, a module for each part of its menu."""
