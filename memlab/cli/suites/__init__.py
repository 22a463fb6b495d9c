"""Judging a test suite: its folders and parts, and the findings in the forms that CI takes."""
