"""Serves the Payment tab, the payment runs, and the comparison with Prolific's submissions.

These are the only pages that show labels to an assistant. They must show no answer.
"""
