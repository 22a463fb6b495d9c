"""The lessons that `memlab lab` hands out."""
