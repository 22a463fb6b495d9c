"""SVG, graph layout, and the wording and assets that panes share."""
