# Names with several addresses, and the client's own port.
