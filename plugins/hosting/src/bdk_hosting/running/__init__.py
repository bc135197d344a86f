"""Building and running a release."""
