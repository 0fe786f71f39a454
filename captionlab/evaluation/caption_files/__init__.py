"""Files of captions and references that people bring, and pairing them photo by photo."""
