"""Carries a file or a folder to and from a sandbox as one stream, in constant memory."""
