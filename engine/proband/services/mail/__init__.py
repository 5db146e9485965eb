"""Sends the invitations and reminders of a study's waves.

`mailer` works through the outbox, and `smtp` talks to the mail server.
"""
