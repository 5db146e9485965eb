"""This package turns a Qualtrics survey file (.qsf) into a built study, and says what differs.

`importer.convert` is the way in. `survey` reads the file. `flow` makes the steps and pages, and
`questions` their fields. `expressions` writes logic and piped text as formulas, and `texts` cleans
the HTML. All of them share one `ImportState`, and note in its `Account` what they could not keep.
`report` writes that down as IMPORT.md.

Nothing in the file is run, and no address in it is called.
"""
