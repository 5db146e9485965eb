"""This package writes Qualtrics' logic, piped text and arithmetic as the formulas of a study.

No formula that it writes can fail for someone who has not answered a question.
"""
