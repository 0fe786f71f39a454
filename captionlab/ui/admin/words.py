"""Messages that were written for the command line, in the words of the page."""

import re

LABELS = {
    "data.subject": "The photos show",
    "train.steps": "Steps",
    "train.batch_size": "Batch size",
    "train.learning_rate": "Learning rate",
    "data.limit": "Photos (0 is all)",
    "init": "Start from",
    "data.tokenizer": "Tokenizer",
    "--photo-column": "Photo column",
    "--caption-column": "Caption column",
    "--caption-per": "A text file holds",
    "--encoding": "Text encoding",
}
PHRASES = {
    r"(Name|name) (?:the one to use|them) with --(?:photo|caption)-column.*?\.": (
        "Press “Check the dataset”, and choose the columns."
    ),
    r"with --set init=.*?\.(?= Choose)": "under “Start from”.",
    r"with init\b": "under “Start from”",
    r"Choose another name, or replace it with --force.*": "Use another run name.",
    r"the same command resumes": "“Resume” goes on from it",
    r"`captionlab check` says": "“Check the dataset” says",
    r" \(`captionlab check --all`\)": "",
}
# A key stays as it is where it shows what to type under "Any other settings".
_NAMED = re.compile(
    rf"(?<![\w./-])(?<!mean )({'|'.join(re.escape(k) for k in LABELS if k != 'init')})(?![\w=])"
)


def in_page_words(message: str) -> str:
    for pattern, words in PHRASES.items():
        message = re.sub(pattern, words, message)
    return _NAMED.sub(lambda found: f"“{LABELS[found[0]]}”", message)
