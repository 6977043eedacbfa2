"""The tour that scripts/demo gives."""
