"""The files that other systems export, each as a declaration over the one importer."""
