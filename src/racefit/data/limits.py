"""The most that is read. Each limit is well above real use, and is checked before the work that it bounds."""

MOST_FILE_BYTES = 1_000_000_000
MOST_FILES = 50_000
MOST_ROWS = 10_000_000
MOST_COLUMNS = 5_000
MOST_SUBJECTS = 50_000
MOST_LABELS = 200_000
MOST_LEVELS = 100
MOST_RESPONSES = 32
MOST_CONFIDENCE_LEVELS = 20
