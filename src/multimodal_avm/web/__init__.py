"""The review app and the service: thin shells over the library."""
