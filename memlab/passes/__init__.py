"""memlab's own passes. Each plans on unchanged IR, rewrites, and records its decisions as steps."""
