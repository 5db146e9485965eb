"""Stores who may use the admin and the API, who is logged in, and what each has done."""
