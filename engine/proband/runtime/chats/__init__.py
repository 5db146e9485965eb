"""Decides when the model in a chat writes, and records what it has written.

A person's message is an action like any other. `settle` then calls `turns.attend`, which records
any fixed message and requests a job for the model's next turn. `agents.chats` runs that job. While
the model writes, `drafts` stores its text so far, from where every worker can show it. The turn
ends in `ModelChat.end_turn`, or in `turns.leave` if the page is over first.
"""
