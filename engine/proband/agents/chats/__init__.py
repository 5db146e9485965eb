"""Lets a language model write in a `Chat` or an `Interview`, without a seat of its own.

`task` plays one turn. It asks `shares` who pays for it, and `prompt` what to send.
"""
