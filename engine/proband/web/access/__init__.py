"""Decides what the account behind a request to the admin or the API may do and see.

`rules` names the right that each route needs. `check` refuses every request that lacks it, or that
names a session or a study which the account may not see. `current` has what routes need afterwards.
"""
