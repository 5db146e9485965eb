"""This package finds what would go wrong in the field, in a study that loads.

It reads the study's functions, formulas and texts without running them. `usage` gathers what each
step reads and sets, with the help of `code_reader` and `jinja_as_python`. `missing_values`,
`comparisons`, `sharing` and `designs` then look for mistakes in that. `wording` looks at the texts
alone, and `python_slips` at the code alone.

Nothing here keeps a study from loading, because sessions that have run it must still open.
"""
