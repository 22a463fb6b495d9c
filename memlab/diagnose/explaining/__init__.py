"""`explain`: the fault behind a sanitizer's report."""
