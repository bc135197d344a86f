"""Sessions: their log, the state that follows from it, and the requests that change it."""
