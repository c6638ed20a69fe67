"""From any input to one table."""
