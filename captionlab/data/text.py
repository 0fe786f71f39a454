"""Captions as words and as token ids.

Id 0 pads a caption to its length, so the first one also ends it. Id 1 stands for a word outside
the vocabulary and is never sampled. The id after the last token is the diffusion's [MASK].
"""

import re
import unicodedata
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from difflib import get_close_matches
from itertools import takewhile
from typing import Any

import regex

from captionlab.errors import UserError

PAD, UNKNOWN = 0, 1
PAD_TOKEN, UNKNOWN_TOKEN, MASK_TOKEN = "[PAD]", "[UNK]", "[MASK]"
BY_CHARACTER = "The captions have no spaces between words, so each character counts as a word."
CLAUSE_STARTS = frozenset({",", "and", "with", "but", "while"})

_WORD = re.compile(r"[^\W_]+(?:['-][^\W_]+)*|,")
_RUN = r"[\p{L}\p{N}](?:[\p{L}\p{N}\u200c\u200d]|(?<!\d)\p{M})*"
WHOLE_WORD = regex.compile(
    rf"<\p{{L}}+>|(?:\p{{Sc}}(?=\d))?{_RUN}(?:(?:['-]|(?<=\d)[.,:/⁄°](?=\d)|(?<=\d)°){_RUN})*"
    r"(?:(?<=\d)[%°\p{Sc}])?|,"
)
# Chinese, Japanese, Thai, Lao, Khmer and Burmese put no spaces between words.
_UNSPACED = r"[\p{Han}\p{Hiragana}\p{Katakana}ー\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]"
_CHARACTER = regex.compile(rf"(?={_UNSPACED})\X")  # with its vowel signs
_GAP = regex.compile(rf"(?<={_UNSPACED}) +(?={_UNSPACED})")
_WIDE_MARKS = str.maketrans(
    dict.fromkeys("，、", ",") | dict.fromkeys("。！？；：「」『』《》", " ")
)
_LONGEST_MEAN_WORD = 6  # characters, in text that a segmenter has cut into words


def words(caption: str) -> list[str]:
    """Lower-case words and commas. Other marks, emoji and U+FFFD only separate words."""
    return _WORD.findall(_folded(caption))


def whole_words(caption: str) -> list[str]:
    """`words`, but "0.75", "100%", "$5" and "<unk>" stay whole, as do words with vowel signs."""
    return list(WHOLE_WORD.findall(_folded(caption)))


def is_unspaced(captions: Iterable[str]) -> bool:
    """Whether they are in a script without spaces, and no segmenter has put any in."""
    text = "\n".join(caption for caption in captions if not caption.isascii())
    characters, gaps = (sum(1 for _ in rule.finditer(text)) for rule in (_CHARACTER, _GAP))
    return characters > _LONGEST_MEAN_WORD * gaps


def spaced(caption: str) -> str:
    """Make a word of each character of a script without spaces. Other text is unchanged."""
    return _CHARACTER.sub(r" \g<0> ", caption.translate(_WIDE_MARKS))


def _folded(caption: str) -> str:
    return unicodedata.normalize("NFKC", caption).lower().replace("’", "'")


def phrases(caption: str) -> list[str]:
    """Runs of one to three words, so that "black dog" differs from "black car"."""
    tokens = words(caption)
    return [" ".join(tokens[i : i + n]) for n in (1, 2, 3) for i in range(len(tokens) - n + 1)]


def shorten(tokens: Sequence[str], length: int) -> list[str]:
    """At most `length` words, cut between clauses so that a model never learns to break off."""
    if len(tokens) <= length:
        return list(tokens)
    cuts = [i for i in range(length // 2, length + 1) if tokens[i] in CLAUSE_STARTS]
    kept = list(tokens[: max(cuts, default=length)])
    while len(kept) > 1 and kept[-1] in CLAUSE_STARTS:
        kept.pop()
    return kept


class Vocabulary(ABC):
    """`tokens[i]` is how id `i` is shown."""

    tokens: list[str]

    def __len__(self) -> int:
        return len(self.tokens)

    @property
    def mask_id(self) -> int:
        return len(self.tokens)

    def token(self, index: int) -> str:
        """How an id is shown, [MASK] included."""
        return MASK_TOKEN if index == self.mask_id else self.tokens[index]

    def words(self, caption: str) -> list[str]:
        """The caption, split as this vocabulary's training captions were."""
        return words(caption)

    def encode(self, caption: str, length: int) -> list[int]:
        """Exactly `length` ids."""
        kept = shorten(self.words(caption), length)
        ids = [i for word in kept for i in self.pieces(word)][:length]
        return ids + [PAD] * (length - len(ids))

    def decode(self, ids: Iterable[int]) -> str:
        """The text up to the first padding."""
        kept = list(takewhile(lambda i: i != PAD, map(int, ids)))
        return self.join(kept).replace(" ,", ",").strip(" ,")

    def known(self, word: str) -> list[int]:
        """The ids of a word that a person typed; an unknown word is refused with near matches."""
        ids = self.pieces(word)
        if UNKNOWN in ids:
            near = get_close_matches(word, self.tokens[UNKNOWN + 1 :], n=3)
            hint = f" Near matches: {', '.join(near)}." if near else ""
            raise UserError(f"The model does not know the word “{word}”.{hint}")
        return ids

    @abstractmethod
    def pieces(self, word: str) -> list[int]:
        """The ids that spell one word."""

    @abstractmethod
    def join(self, ids: Sequence[int]) -> str:
        """The words that `ids` spell, with spaces between."""

    @abstractmethod
    def to_config(self) -> dict[str, Any]:
        """What `vocabulary_from_config` needs."""


class WordVocabulary(Vocabulary):
    """One id a word. A `whole` one splits captions by `whole_words`.

    One that is `by_character` also takes each character of Chinese or the like for a word.
    """

    def __init__(
        self, known_words: Sequence[str] = (), whole: bool = False, by_character: bool = False
    ) -> None:
        self.whole = whole
        self.by_character = by_character
        self.tokens = [PAD_TOKEN, UNKNOWN_TOKEN, *known_words]
        self._ids = {token: i for i, token in enumerate(self.tokens)}

    def words(self, caption: str) -> list[str]:
        if self.by_character:
            return whole_words(spaced(caption))
        return whole_words(caption) if self.whole else words(caption)

    def grown(self, captions: Iterable[str], min_count: int) -> "WordVocabulary":
        """This vocabulary, ids unchanged, followed by the new words that occur often enough."""
        captions = list(captions)
        by_character = self.by_character or is_unspaced(captions)
        split = WordVocabulary((), self.whole, by_character).words
        counts = Counter(word for caption in captions for word in split(caption))
        new = [word for word, n in counts.items() if n >= min_count and word not in self._ids]
        new.sort(key=lambda word: (-counts[word], word))
        return WordVocabulary([*self.tokens[UNKNOWN + 1 :], *new], self.whole, by_character)

    def pieces(self, word: str) -> list[int]:
        return [self._ids.get(word, UNKNOWN)]

    def join(self, ids: Sequence[int]) -> str:
        text = " ".join(map(self.token, ids))
        return _GAP.sub("", text) if self.by_character else text

    def to_config(self) -> dict[str, Any]:
        known = " ".join(self.tokens[UNKNOWN + 1 :])
        splitting = {"whole": self.whole, "by_character": self.by_character}
        return {"kind": "words", "words": known, **splitting}


class ClipVocabulary(Vocabulary):
    """CLIP's 49,408 byte-pair ids, with padding and unknown in place of its start and end."""

    _SHIFT = UNKNOWN + 1

    def __init__(self) -> None:
        from open_clip.tokenizer import SimpleTokenizer

        self._bpe = SimpleTokenizer()
        pieces = (self._bpe.decoder[i] for i in range(self._bpe.vocab_size - self._SHIFT))
        self.tokens = [PAD_TOKEN, UNKNOWN_TOKEN, *(p.removesuffix("</w>") for p in pieces)]

    def pieces(self, word: str) -> list[int]:
        return [i + self._SHIFT for i in self._bpe.encode(word)]

    def join(self, ids: Sequence[int]) -> str:
        text = self._bpe.decode([i - self._SHIFT for i in ids if UNKNOWN < i < len(self)])
        return str(text).replace(" - ", "-").replace(" 's ", "'s ")

    def to_config(self) -> dict[str, Any]:
        return {"kind": "clip-bpe"}


def vocabulary_from_config(config: Mapping[str, Any]) -> Vocabulary:
    """The inverse of `Vocabulary.to_config`."""
    if config.get("kind") == "clip-bpe":
        return ClipVocabulary()
    if not isinstance(config.get("words"), str):
        raise UserError("The checkpoint's vocabulary is damaged: it lists no words.")
    whole, by_character = (bool(config.get(key)) for key in ("whole", "by_character"))
    return WordVocabulary(config["words"].split(), whole, by_character)
