"""The version, apart from the package's front door so that every layer can import it.

pyproject.toml reads it from here, and a test keeps CITATION.cff in step.
"""

__version__ = "0.3.0"
