"""Photos of facades from street imagery: where to look, which shot sees it, and the folder."""
