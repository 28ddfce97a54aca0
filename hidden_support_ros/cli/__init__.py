"""The `hidden-support` command."""
