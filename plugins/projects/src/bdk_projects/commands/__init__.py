"""The commands of this pack, one a module."""
