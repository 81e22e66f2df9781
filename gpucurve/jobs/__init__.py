"""What each command does with a batch of files."""
