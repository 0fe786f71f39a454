"""Recipes, the one training loop, run folders and the job runner."""
