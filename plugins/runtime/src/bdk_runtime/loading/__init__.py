"""Finds agent folders and turns them into `Project`s."""
