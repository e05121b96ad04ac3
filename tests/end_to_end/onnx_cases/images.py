"""."""

CASES = []
REFUSED = []
