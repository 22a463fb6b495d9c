"""Follows unset values through ops, once a run has loaded one."""
