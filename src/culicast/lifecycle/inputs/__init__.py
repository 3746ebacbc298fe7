"""Where each input comes from, and reading, validating and keeping it."""
