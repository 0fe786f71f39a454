"""From a photo to a map of codes: the backbone, the bird locator and the tokenizers."""
