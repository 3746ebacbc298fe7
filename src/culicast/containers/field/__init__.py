"""What field teams take from a survey: indices, and the kinds of container to remove first."""
