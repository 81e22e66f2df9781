"""Score predictions against their truths."""
