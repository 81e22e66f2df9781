"""What a job reads: one source for images and volumes, and `Paired` to join two."""
