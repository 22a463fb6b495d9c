"""A starting contracts file for the ops and declared functions that have no contract."""
