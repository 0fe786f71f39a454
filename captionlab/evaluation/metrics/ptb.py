"""The COCO metrics' tokenization, without Java.

pycocoevalcap pipes captions through Stanford's PTB tokenizer, a line each, so a line break of any
kind inside one moves all later captions onto the wrong photos. It also writes into site-packages.
This follows that tokenizer's rules for ordinary text, taking the longest match as it does.
"""

import re
import unicodedata

import regex

# Vowel signs and accents (\p{M}) belong to their word. U+FE0F only asks for an emoji's look.
_LETTER, _ALNUM = r"[[\p{L}\p{M}]--\ufe0f]", r"[[\p{L}\p{M}\p{N}]--\ufe0f]"
_CLITIC = r"'(?:s|m|d|re|ve|ll)(?![a-z])"
_PART = rf"(?:[dol]'{_ALNUM})?{_ALNUM}+"
_WORD = rf"{_LETTER}{_ALNUM}*(?:[.!?]{_LETTER}{_ALNUM}*)*"
_THING = rf"{_PART}(?:[-_‐‑]{_PART})*"
_SLASHED = r"[a-z0-9]+(?:-[a-z]+){0,2}"
_ABBREVIATIONS = (
    "mr|mrs|ms|dr|prof|st|ave|blvd|rd|mt|ft|sq|jr|sr|bros|inc|co|corp|ltd|dept|univ|vs|etc|cf"
    "|jan|feb|mar|apr|jun|jul|aug|sept?|oct|nov|dec|mon|tues?|wed|thu|thurs|fri|gen|gov|lt|sgt|capt"
)
_RULES = [
    regex.compile(rule, regex.IGNORECASE | regex.V1)
    for rule in (
        _WORD,
        _THING,
        rf"(?:{_WORD}|{_THING})\.(?=[,;:])",
        rf"{_SLASHED}(?:/{_SLASHED}){{1,2}}",
        r"[a-z0-9][a-z0-9.,]{0,60}(?:-[a-z0-9]+)+",
        r"[-+]?(?:\d*(?:[.:,]\d+)+|\d+)",
        rf"(?:[a-z](?:\.[a-z])*|{_ABBREVIATIONS})\.|no\.(?= ?\d)",
        r"(?-i:[A-Z]+(?:[+&][A-Z]+)+)",
        rf"{_CLITIC}|n't|'n'|'(?:em|till?|cause|[2-9]0s)\b|y'(?=[a-z])|[a-z]+[aeiouy]'[aeiou][a-z]*",
        r"https?://[^\s\"<>|()]*[^\s\"<>|.!?(){},-]|[\w.]{0,60}@\w+(?:\.\w+)*|#[a-z]+",
        r"</?[a-z][a-z0-9_:.-]*/?>",  # a tag, such as a model's <unk>
        r"\.{3,}|-+|[?!]+|\*+|_+|[:;]-?[()](?![a-z])|\S",
    )
]
# Most of a caption is words, commas and a full stop, which need no contest between the rules.
_PLAIN = re.compile(
    rf"(?:[a-z]+,?(?: |$))+|(?!(?:{_ABBREVIATIONS})\.)[a-z]{{2,}}\.$", re.IGNORECASE | re.ASCII
)
_JOINED = re.compile(
    r"(?<=[a-z])(?=n't)|(?<=\bcan)(?=not\b)|(?<=\b(?:gon|wan))(?=na\b)|(?<=\bgot)(?=ta\b)"
    r"|(?<=\b(?:lem|gim))(?=me\b)",
    re.IGNORECASE,
)
_SPELLINGS = str.maketrans(
    {"’": "'", "‘": "`", "“": '"', "”": '"', "…": " ", "–": "--", "—": "--", "\xad": None}
    | {"£": " # ", "€": " $ ", "½": " 1/2 ", "¼": " 1/4 ", "¾": " 3/4 "}
)
# pycocoevalcap means to drop brackets too, but looks for their names in upper case.
_BRACKETS = str.maketrans(
    {"(": "-lrb-", ")": "-rrb-", "[": "-lsb-", "]": "-rsb-", "{": "-lcb-", "}": "-rcb-"}
)
_DROPPED = re.compile("[\"'`.?!,:;\ufe0f\ufffd\U00010000-\U0010ffff]|-+|\\.+")


def tokenize(caption: str) -> list[str]:
    """Lower-case Penn Treebank tokens, without punctuation."""
    text = _JOINED.sub(" ", unicodedata.normalize("NFC", caption).translate(_SPELLINGS))
    text = " ".join(text.split())
    tokens, at = [], 0
    while at < len(text):
        if plain := _PLAIN.match(text, at):
            tokens += plain[0].replace(",", "").rstrip(".").lower().split()
            at = plain.end()
            continue
        found = [match[0] for rule in _RULES if (match := rule.match(text, at))]
        token = max(found, key=len, default=" ")
        at += len(token)
        if token != " " and token.isprintable() and not _DROPPED.fullmatch(token):
            tokens.append(token.lower().translate(_BRACKETS))
    return tokens
