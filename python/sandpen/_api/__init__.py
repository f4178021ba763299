"""Every operation of the API, written once as a flow or a feed (see `sandpen._protocol`)."""
