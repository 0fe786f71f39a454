"""`python -m captionlab` is the `captionlab` command."""

from captionlab.cli import main

raise SystemExit(main())
