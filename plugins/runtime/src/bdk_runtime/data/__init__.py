"""What tools keep in the store: values, files, artifacts and memory."""
