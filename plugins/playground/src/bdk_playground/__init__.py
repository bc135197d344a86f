"""The web playground, and the manual as a site."""
