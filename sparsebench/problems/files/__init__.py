"""The formats of users' files."""
