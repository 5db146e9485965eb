"""Handles a player who is on a page.

`Engine` passes a submission to `visit` (Next, Back or a draft) or to `actions` (an action's
button). `answers` and `signals` log what was answered, and `flow.runner` then moves the player on.
For reading, `screen` builds what the player sees, and `updates` says what their open page polls
for. `submissions` lets agents and bots send a page as a browser would. `pictures` keeps the time
in which a page's pictures load off its clock.
"""
