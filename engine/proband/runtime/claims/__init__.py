"""Hands out the items of a session's collections.

`context` does what a `Claim` or a `Contribute` asks for. `places` says whether a claim still
counts, and frees it. `handler` lets those who wait for an item go on, and `review` passes or
rejects a contribution.
"""
