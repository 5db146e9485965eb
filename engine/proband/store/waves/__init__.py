"""Reads each person's waves (`schedule`), and keeps the mails that go with them (`outbox`)."""
