"""One interface to language and embedding models, and the providers behind it."""
