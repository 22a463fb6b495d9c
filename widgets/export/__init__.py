"""Views without a kernel."""
