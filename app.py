"""Start the web app: `python app.py [--port P]` is `captionlab app [--port P]`."""

import sys

from captionlab.cli import main

if __name__ == "__main__":
    raise SystemExit(main(["app", *sys.argv[1:]]))
