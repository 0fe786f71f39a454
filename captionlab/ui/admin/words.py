"""Messages that were written for the command line, with advice that the page can follow.

The trainer is a command in a process of its own, so its messages are reworded as they are shown.
`tests/ui/test_admin_words.py` finds any message in the source that this file has missed.
"""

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
OTHER_SETTINGS = "Any other settings"
PHRASES = {
    # Reading a dataset
    r"Name (?:the one to use|them) with --(?:photo|caption)-column.*?\.": (
        "Choose the columns under “Dataset”."
    ),
    r"Choose one with --caption-column (.*?) and so on": r"Type \1 or so on as “Caption column”",
    r"give --caption-per .*dataset\.toml": "choose under “A text file holds”",
    r"which has no columns and takes no caption_per\. Leave those out.*": (
        "which tells how to read it. Set “A text file holds” to “Tell from the files”."
    ),
    r"\bcaption_per is for": "“A text file holds” is for",
    r"name no column": "empty “Photo column” and “Caption column”",
    r",? or give (?:one|a) table's path as the dataset": "",
    r"name (its|another) --encoding": r"name \1 encoding with --encoding",
    r"--encoding\b": "--encoding (under “More settings”)",
    r"; `captionlab check` says more": "",
    r" \(`captionlab check --all`\)": "",
    r"See `captionlab prepare`": "Get a whole one under “Add a dataset”",
    # Downloading one
    r"The same command resumes\.": "“Resume the download” tries again.",
    r"A browser can also save (\S+) as .*": r"The file is \1.",
    r" If it is another packing that you trust.*": "",
    r"Remove from .* what is incomplete, and run this again\.": "",
    # Training
    r'with --set init=""': "with “new weights” under “Start from”",
    r"with --set init=.*?\.(?= Choose|$)": "under “Start from”.",
    r"with init\b": "under “Start from”",
    r"pass --set ": "set ",
    r"Choose another name, or replace it with --force.*": "Start a new run instead.",
    r"the same command resumes": "“Resume” goes on from it",
    r"Remove that line\.": "Download the model if you want it, and remove the run.",
    r"the sizes in (?:its )?\[model\](?: table)?": "sizes such as model.width",
    r"--processes should": "“GPUs” should",
    r"Train in one process, or set \w+=cpu": "Set “GPUs” to 1",
    # What only a restart of the app can change
    r"load (?:it|that) with --plugin FILE": "restart the app with that plugin",
    r"that a --plugin adds": "that a plugin of the app adds",
    r"([Ss])et (CAPTIONLAB_\w+) to (\w+ folder)": r"\1tart the app again with \2 set to \3",
}
# A key stays as it is where it shows what to type.
_NAMED = re.compile(
    rf"(?<![\w./-])(?<!mean )({'|'.join(re.escape(k) for k in LABELS if k != 'init')})(?![\w=])"
)
_KEY = r"\b(?:data|masking|model|train)\.[a-z_]+"
_ADVISES_A_KEY = re.compile(rf"(?i:\b(?:lower|raise|set|leave|else)\b)[^.]*{_KEY}|{_KEY}=\S+ keeps")


def in_page_words(message: str) -> str:
    """`message` with fields and buttons in place of flags, files and commands."""
    for pattern, words in PHRASES.items():
        message = re.sub(pattern, words, message)
    message = _NAMED.sub(lambda found: f"“{LABELS[found[0]]}”", message)
    return "\n".join(map(_with_where_to_type, message.split("\n")))


def fields_asked_for(message: str) -> set[str]:
    """The flags of those fields on reading a dataset that can answer this message."""
    shown = in_page_words(message)
    asked = {flag for flag in LABELS if flag.startswith("--") and f"“{LABELS[flag]}”" in shown}
    return asked | set(re.findall(r"--(?:photo|caption)-column", message))


def _with_where_to_type(line: str) -> str:
    if OTHER_SETTINGS in line or not _ADVISES_A_KEY.search(line):
        return line
    return f"{line} Type such a setting under “More settings”, in “{OTHER_SETTINGS}”."
