"""Creates, inspects and validates projects."""
