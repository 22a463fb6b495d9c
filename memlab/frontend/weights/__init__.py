"""Takes weights out of what the opt tool reads, and gives back those that it needs."""
