"""Objects that a caption names and no reference does, after CHAIR (Rohrbach et al., 2018).

CHAIR also knows a photo's objects from COCO's masks. Here only the references tell, so a true
object that nobody mentioned counts as invented, for a person as for a model.
"""

from collections.abc import Callable, Sequence
from itertools import pairwise

from captionlab.data.text import words
from captionlab.evaluation.metrics.flaws import FUNCTION_WORDS, uses_word_twice
from captionlab.evaluation.metrics.references import without_person
from captionlab.evaluation.metrics.statistic import Statistic, mean
from captionlab.subjects.everyday.phrases import KINDS

# With those of `KINDS` but cars, these are the 51 of COCO's 80 categories that people seldom pass
# over: where one of four names it, another does too at least 85% of the time, on training photos.
# Tables, cups and cars often go unmentioned, so that references cannot show them to be absent.
# Semicolons part the kinds, and commas the names of one kind.
_OTHER_KINDS = """
    hydrant; stop sign; bench; umbrella, parasol; tie, necktie, bowtie; frisbee, frisbe, disc;
    suitcase, luggage, suit case; kite; bat; skateboard, skate board; surfboard, surf board;
    banana; sandwich, burger, hamburger, cheeseburger, sub; broccoli; hot dog, hotdog; pizza;
    donut, doughnut; cake, cupcake, cheesecake; couch, sofa, loveseat, futon; bed; toilet, urinal;
    tv, television, monitor; laptop, computer; phone, cellphone, smartphone, iphone, telephone;
    oven, stove; toaster; refrigerator, fridge, freezer; clock; vase; scissors;
    teddy bear, teddy, stuffed bear; hair dryer, hairdryer; toothbrush, tooth brush
"""
_MORE_NAMES = {
    "person": "persons gentlemen student worker chef cook soldier policeman passenger driver "
    "pedestrian spectator tourist mother father bride groom male female teen infant umpire",
    "bird": "hen rooster turkey flamingo heron penguin sparrow duckling",
    "sheep": "ram",
    "cow": "ox oxen calves buffalo",
    "bear": "panda",
    "truck": "pickup",
    "train": "tram trolley subway",
    "boat": "yacht ferry speedboat",
    "motorcycle": "motor_cycle motor_bike dirt_bike",
}
# These name an object only where their phrase ends: not in "a baby elephant" or "a couple of cows".
_ALSO_DESCRIBE = frozenset(
    "baby adult male female mother family team couple crowd passenger student cook".split()
)


def _kinds_by_name() -> dict[str, str]:
    found: dict[str, str] = {}
    for names in _OTHER_KINDS.split(";"):
        kind, *_ = listed = [name.strip() for name in names.split(",")]
        found |= dict.fromkeys(listed, kind)
    for kind, names in (*KINDS.items(), *_MORE_NAMES.items()):
        if kind != "car":
            found |= {name.replace("_", " "): kind for name in names.split()}
    plurals = {name + _plural_ending(name): kind for name, kind in found.items()}
    return plurals | found


def _plural_ending(name: str) -> str:
    return "es" if name.endswith(("ch", "sh", "s")) else "s"


_KIND_OF = _kinds_by_name()


def objects_in(caption: str) -> set[str]:
    """The kinds that it names. A name of two words comes first, so that a hot dog is no dog."""
    tokens = [token.removesuffix("'s") for token in words(caption.replace("-", " "))]
    found, is_second_word = set(), False
    for word, following in pairwise([*tokens, ","]):
        if is_second_word:
            is_second_word = False
        elif kind := _KIND_OF.get(f"{word} {following}"):
            found.add(kind)
            is_second_word = True
        elif word in _KIND_OF and not (word in _ALSO_DESCRIBE and _goes_on(following)):
            found.add(_KIND_OF[word])
    return found


def _goes_on(following: str) -> bool:
    """Whether the word before `following` only describes or counts what comes next."""
    ends_phrase = following in FUNCTION_WORDS or following.endswith("ing")
    return following in ("of", "and") or not ends_phrase


def scorer(references: Sequence[Sequence[str]]) -> Callable[[Sequence[str]], dict[str, Statistic]]:
    """Objects are judged without the reference that stands for a person, as that person is."""
    seen = [set[str]().union(*map(objects_in, group)) for group in without_person(references)]

    def measure(captions: Sequence[str]) -> dict[str, Statistic]:
        if not any(seen):  # They are in another language, or about other things.
            return {}
        named = list(map(objects_in, captions))
        return {
            "invented": mean([bool(own - known) for own, known in zip(named, seen, strict=True)]),
            "objects": mean([len(own) for own in named]),
            "twice": mean([uses_word_twice(caption) for caption in captions]),
        }

    return measure
