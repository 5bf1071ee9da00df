"""Brine's stand-in for the parts of Salt that extensions commonly import. An installed Salt replaces it."""
