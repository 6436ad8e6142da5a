"""`lab ui`: a page on this machine for one text at a time, and for what the lab has stored."""
