"""How each family of ops runs."""
