"""Count, measure, number and clean objects and holes."""
