"""The bundled themes, a folder each."""
