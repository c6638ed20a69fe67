"""The `histmix` command."""
