"""What everything else is made of: packed masks, runs, components, tables and errors."""
