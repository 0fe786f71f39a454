"""Apart from the package's front door, so that every layer can import it."""

__version__ = "0.1.0"
