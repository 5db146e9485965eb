"""This package turns a survey's questions into fields and texts.

It takes two passes, because logic may read a question that comes later in the file. First, `kinds`
says for each question which fields will store its answers. These are its `FieldPlan`s. Then `items`
writes those out, with their texts, logic, order and validation.
"""
