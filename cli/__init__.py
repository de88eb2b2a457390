"""The `muster` command: options in, terminal output out, and no logic of its own."""
