"""Defines the chats that a page can hold.

`chat` has `Chat`, in which people write to each other or to a language model. `interview` has the
step `Interview`, which is a page with such a chat. `conversation` holds what has been written.
"""
