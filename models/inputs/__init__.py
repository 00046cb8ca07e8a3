"""The one door through which what users hand in is checked, and labels become positions."""
