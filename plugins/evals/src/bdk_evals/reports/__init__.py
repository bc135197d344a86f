"""Views of a `Report`."""
