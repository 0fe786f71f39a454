"""The static site: precomputed runs, and a page on which the models run in the browser."""
