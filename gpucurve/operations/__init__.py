"""The array functions, composed from the primitives of whichever device holds the data."""
