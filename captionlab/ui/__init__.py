"""The web app: a module a tab, around what they share."""
