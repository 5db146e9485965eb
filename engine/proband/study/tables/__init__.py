"""Reads the tables that people save from spreadsheets."""
