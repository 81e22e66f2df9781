"""Finding inputs, naming outputs, writing them whole, and marking them as ours."""
