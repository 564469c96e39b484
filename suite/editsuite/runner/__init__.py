"""Plans runs and carries them out."""
