"""Bounded, ordered streaming of files over an executor, and the reports that come of it."""
