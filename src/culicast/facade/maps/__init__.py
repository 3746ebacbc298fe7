"""From graded photos to the areas and buildings to visit."""
