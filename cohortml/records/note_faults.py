"""What landing puts in place of a note's text so that validation quarantines the note.

Unlike a column, a marker passes through any layout's SELECT. No note starts with NUL, because
landing trims it.
"""

TOO_LONG = "\0too_long"
UNREADABLE = "\0unreadable"
