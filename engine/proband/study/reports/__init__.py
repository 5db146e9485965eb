"""Has what a study's report is made of: `Chart` for means, and `Compare` for differences."""
