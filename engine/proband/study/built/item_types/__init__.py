"""This package defines the builder's item types that are more than one public class.

Each module registers its types with `items.composes`. `keywords` has the options of a public class
that are not simply its arguments.
"""
