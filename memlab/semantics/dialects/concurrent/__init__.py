"""The dialects whose ops start, order and await work that runs beside the host."""
