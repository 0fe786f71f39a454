"""Photos, datasets, text and the feature cache. Nothing here knows about models."""
