"""Which values are foreground: the evidence of one file, and the choice for a folder."""
