"""The settings that every captioning network has."""

from pydantic import Field

from captionlab.schema import Schema

HUMAN = "human"  # the style of people's own captions, which every model has
WIDEST = 16_384
LEARNT = frozenset({"styles", "reader_subject", "lists"})  # Training sets these from its data.


class NetworkConfig(Schema):
    """The `[model]` table of a recipe. Each network adds its own fields."""

    length: int = Field(24, ge=1, le=256)
    styles: tuple[str, ...] = Field((HUMAN,), min_length=1)  # the kinds of target that it saw
    reader_subject: str = ""  # the subject whose readers it has; fine-tuning keeps them
    lists: dict[str, tuple[str, ...]] = {}  # that subject's `lists`, as they were in training

    @property
    def follows_style(self) -> bool:
        """Whether the network is told each caption's style."""
        return False

    def style_index(self, style: str) -> int:
        """The first style is always people's own captions, so "human" is another name for it."""
        return self.styles.index(style) if style in self.styles else 0
