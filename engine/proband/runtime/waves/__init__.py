"""Takes people through the waves of a study, and writes the mails that invite them.

One wave takes this path:

1. `FlowRunner` enters the `Wave`, which works out the person's times through `context`. They rest
   at that step. Their only deadline is the end of the window, so its opening writes nothing.
2. `resting` describes their page. Once the wave is open, it has a Start button.
3. Start leads to `progress.begin`, and the deadline to `progress.on_deadline`. Both log the wave's
   new state, and enter the step again, which goes on from that state.

`zones` keeps a person's time zone. `letters` writes a mail when the outbox says that it is due, and
`services.mail` sends it.
"""
