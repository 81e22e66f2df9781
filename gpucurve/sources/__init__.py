"""What a job reads: masks, label maps or grey values; of images, volumes or pairs."""
