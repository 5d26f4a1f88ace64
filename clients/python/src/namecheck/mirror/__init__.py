"""A copy of the filters in this process, kept current as docs/mirror-protocol.md specifies."""
