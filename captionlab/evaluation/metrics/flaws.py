"""Three faults that make a caption read badly, found by rule."""

from collections.abc import Iterator, Sequence
from itertools import pairwise, takewhile

from captionlab.data.colours import colours_of
from captionlab.data.text import words

REPEATS, BREAKS_OFF, CONFLICTS = "repeats a word", "breaks off", "conflicts"

# Words that cannot end a sentence.
_OPEN = frozenset(
    {"a", "an", "the", "this", "its", "it's", "his", "their", "and", "or", "but", "while", "as"}
    | {"with", "of", "in", "on", "to", "from", "at", "by", "that", "which", "than", "very"}
    | {"has", "have", "is", "are"}
)
# Of birds. Feathers, spots and the like are left out, since a bird has many kinds of each.
_PARTS = {
    form: part
    for part in (
        *("beak", "belly", "breast", "crown", "head", "throat", "nape", "neck", "back", "wing"),
        *("tail", "eye", "leg", "feet", "body", "wingbar", "eyering", "rump", "face", "tarsus"),
    )
    for form in (part, f"{part}s")
} | {"bill": "beak", "chest": "breast", "abdomen": "belly"}
# "wing bars" and "eye ring" are not the wing and the eye.
_DETAILS = ("bar", "ring", "tip", "patch", "feather", "stripe", "spot", "brow", "covert", "span")
_SIZES = (
    ({"long"}, {"short", "stubby"}),
    ({"large", "big", "huge"}, {"small", "tiny", "little"}),
    ({"thick", "fat", "wide"}, {"thin", "narrow", "skinny", "slender"}),
    ({"straight"}, {"curved", "hooked"}),
)
_SIZE_WORDS = {word for pair in _SIZES for side in pair for word in side}
_FILLERS = {"and", ",", "very", "bright", "dark", "light", "pale", "pointed", "pointy", "sharp"}


def flaws_of(caption: str) -> list[str]:
    """Which of `REPEATS`, `BREAKS_OFF` and `CONFLICTS` a caption shows. Grammar is not checked."""
    tokens = words(caption)
    bare = [token for token in tokens if token != ","]
    found = {
        REPEATS: _repeats(tokens),
        BREAKS_OFF: _breaks_off(bare),
        CONFLICTS: _conflicts(tokens),
    }
    return [flaw for flaw, present in found.items() if present]


def _repeats(tokens: Sequence[str]) -> bool:
    """As in "a a bird" and "is black and black", but not "its head is black and black wings"."""
    return any(a == b for a, b in pairwise(tokens)) or any(
        tokens[i : i + 3] == [word, "and", word]
        and (tokens[i - 1] not in ("is", "are") or not _PARTS.keys() & tokens[i + 3 : i + 4])
        for i, word in enumerate(tokens)
    )


def _breaks_off(tokens: Sequence[str]) -> bool:
    """It ends on an open word, or on adjectives whose noun never comes: "and a short black"."""
    if len(tokens) < 2 or tokens[-1] in _OPEN:
        return True
    lead = next((t for t in reversed(tokens) if not _describes(t)), "")
    return _describes(tokens[-1]) and lead in ("a", "an", "has", "have")


def _conflicts(tokens: Sequence[str]) -> bool:
    """Two mentions of a part share no colour, or a part is given opposite sizes or shapes."""
    colours: dict[str, list[set[str]]] = {}
    said: dict[str, set[str]] = {}
    for part, description in _descriptions(tokens):
        if named := colours_of(" ".join(description)):
            if any(not named & earlier for earlier in colours.setdefault(part, [])):
                return True
            colours[part].append(named)
        said.setdefault(part, set()).update(description)
    return any(used & one and used & other for used in said.values() for one, other in _SIZES)


def _descriptions(tokens: Sequence[str]) -> Iterator[tuple[str, list[str]]]:
    """Each mention of a part with its adjectives: "a long black bill", "wings that are black"."""
    taken = 0
    for index, token in enumerate(tokens):
        after = list(tokens[index + 1 :])
        if token not in _PARTS or (after and after[0].startswith(_DETAILS)):
            continue
        description = _run(tokens[taken:index][::-1])
        link = 2 if after[:1] in (["that"], ["which"]) else 1
        if after[link - 1 : link] in (["is"], ["are"]):
            stated = _run(after[link:])
            if _PARTS.keys() & after[link + len(stated) :][:1]:
                # In "is white and black wings", what follows the last joint is the next part's.
                joints = [i for i, word in enumerate(stated) if word in ("and", ",")]
                stated = stated[: max(joints, default=0)]
            description += stated
            taken = index + 1 + link + len(stated)
        yield _PARTS[token], description


def _run(tokens: Sequence[str]) -> list[str]:
    """The adjectives that `tokens` start with."""
    return list(takewhile(_describes, tokens))


def _describes(word: str) -> bool:
    return word in _SIZE_WORDS or word in _FILLERS or bool(colours_of(word))
