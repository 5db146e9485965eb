"""What the experimenter can do. Each deed is a transaction whose events have the cause "admin"."""
