"""The tables and summary figures of each command, and the one list of the files that hold them."""
