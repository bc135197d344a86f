"""Talks to a running bdk agent over HTTP."""
