"""The work of `mavm score`: files of any size, valued a window at a time, here or on a cluster."""
