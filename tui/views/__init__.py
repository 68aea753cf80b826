"""The numbered views, a file each."""
