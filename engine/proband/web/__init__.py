"""The Flask app and its servers. A route parses, calls the runtime once, and renders."""
