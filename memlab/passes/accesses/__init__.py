"""Passes that rewrite loads and stores: view folding and flattening."""
