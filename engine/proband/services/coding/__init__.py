"""Has a language model code a session's written answers, after the fact and without study code.

`definitions` reads a list of codes and logs it. `coder` asks the model about each answer.
`export.codings` reads the results.
"""
