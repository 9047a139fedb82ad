"""The `planewise` command."""
