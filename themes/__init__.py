"""The console's colour themes, as TOML files."""
