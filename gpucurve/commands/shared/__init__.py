"""What commands are made of: options, inputs, outputs and reports."""
