"""The public functions that go from a table to a result."""
