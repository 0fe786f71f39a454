"""CaptionANT (Ren and Li, 2024): a GAN that writes a whole caption in one pass."""
