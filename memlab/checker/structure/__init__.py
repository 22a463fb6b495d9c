"""What the checker reads from a module before it follows any buffer: call graph and control flow."""
