"""This package writes a study as a questionnaire for printing, with its logic, arms and codes.

It reads the study's plan, and runs none of its functions. `document.as_html` is the way in.
"""
