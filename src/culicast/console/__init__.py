"""The operators' web pages, over the same operations as the command line."""
