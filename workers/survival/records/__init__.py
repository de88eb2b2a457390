"""From a table to spells and features."""
