"""What a captioning network is given, and what it offers to the trainer and to `Captioner`."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, ClassVar

import torch
from pydantic import Field
from torch import Tensor, nn

from captionlab.data.text import Vocabulary
from captionlab.errors import UserError
from captionlab.models.noise import Noise
from captionlab.models.settings import HUMAN, Settings
from captionlab.schema import Schema

if TYPE_CHECKING:
    from captionlab.models.code_reader import CodeReader

ALTERNATIVES = 4
WIDEST = 16_384
LEARNT = frozenset({"styles", "reader_subject", "lists"})  # Training sets these from its data.

Extras = Mapping[str, Tensor]  # what a subject's `Targets` added, with a row a photo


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


@dataclass(frozen=True)
class Batch:
    """B photos with C captions each. A photo's captions share the work of reading its codes."""

    codes: Tensor  # (B, N)
    hidden: Tensor  # (B, N) bool: Algorithm 1's masked condition, and the paint
    tokens: Tensor  # (B, C, L)
    style: Tensor  # (B, C): an index into `NetworkConfig.styles`
    word_shares: Tensor  # (B, V): the share of the photo's references that use each token
    paint: Tensor | None = None  # (B, N) bool: those of `hidden` that stand for a person's paint
    seen: Tensor | None = None  # (B, n): the only positions that need be read; else all are
    choices: Tensor | None = None  # (B, `Network.choices`, L): more targets of each photo
    extras: Extras = field(default_factory=dict)


@dataclass(frozen=True)
class Frames:
    """One caption as it was written. Frame 0 is the blank start; unwritten tokens are [MASK]."""

    tokens: Tensor  # (F, L)
    confidence: Tensor  # (F, L): the model's probability of the token shown; 0 for [MASK]
    alternatives: Tensor  # (F, L, ALTERNATIVES): the likeliest ids in the step to this frame
    probabilities: Tensor  # (F, L, ALTERNATIVES)
    image_mask: Tensor  # (F, N) bool: the codes hidden from the masked branch in that step

    @staticmethod
    def revealing(
        tokens: Tensor, odds: Tensor, due: Tensor, passes: int, masked: Tensor
    ) -> "Frames":
        """For (L,) `tokens` that were each written once, from (L, V) `odds`, in the pass `due`.

        `masked` is (N,): the one image mask of all the passes.
        """
        frame, mask_id = torch.arange(passes + 1, device=tokens.device)[:, None], odds.shape[1]
        shown, best = frame >= due, odds.topk(min(ALTERNATIVES, mask_id))
        return Frames(
            tokens=tokens.where(shown, mask_id),
            confidence=odds.gather(1, tokens[:, None])[:, 0] * shown,
            alternatives=best.indices * shown[..., None],
            probabilities=best.values * shown[..., None],
            image_mask=masked & (frame > 0),
        )


@dataclass(frozen=True)
class Decoded:
    """One finished caption."""

    tokens: Tensor  # (L,)
    passes: int  # how many times the network ran; both guidance branches count as one
    frames: Frames | None = None


class Network(nn.Module, ABC):
    """Subclass this, and give the class to `captionlab.register("network", kind, ...)`."""

    Config: ClassVar[type[NetworkConfig]]
    guided: ClassVar[bool] = False  # whether it follows the guidance settings
    choices = 0  # how many `Batch.choices` it needs for a photo

    def __init__(
        self, config: NetworkConfig, vocabulary: Vocabulary, code_vectors: Tensor, grid: int
    ) -> None:
        """Any weight with a row a token has the token on axis 0, so a vocabulary can grow."""
        super().__init__()
        self.length = config.length
        self.vocabulary = vocabulary

    @abstractmethod
    def losses(self, batch: Batch, noise: Noise, phase: str) -> dict[str, Tensor]:
        """`loss`, a mean over photos, and any other scalars to log. `noise` has a row a photo."""

    @abstractmethod
    def sample(
        self, codes: Tensor, settings: Settings, noise: Noise, record: bool
    ) -> list[Decoded]:
        """Caption (B, N) codes. `noise` has a row a photo. `record` asks for `Frames`."""

    def log_likelihood(
        self, codes: Tensor, tokens: Tensor, settings: Settings, noise: Noise
    ) -> Tensor:
        """(B,) log p(tokens | codes) of (B, L) captions, or an estimate of a bound from below."""
        raise UserError(
            "This kind of model gives a caption no likelihood. "
            "Use a diffusion or an autoregressive model."
        )

    def prepare_for_choices(self, choices: Tensor) -> None:
        """Before training, a network with `choices` is shown all of them: (photos, ·, L)."""

    @property
    def code_reader(self) -> "CodeReader | None":
        """Its reader, if it has one. That gives salience, named regions and a better pick."""
        return None

    def salience(self, codes: Tensor, paint: Tensor) -> Tensor:
        """(B, N): how much the network draws on each code, for the salient image mask."""
        if not (reader := self.code_reader):
            raise UserError(
                "This kind of model does not say which codes matter most to it. "
                "Choose an image mask that needs no salience, such as scattered."
            )
        return reader.salience(reader.embed_codes(codes, paint))

    def parameter_groups(self) -> dict[str, list[nn.Parameter]]:
        """The parameters of each phase. Every phase has its own optimiser."""
        return {"model": list(self.parameters())}

    def phases(self, step: int, steps: int) -> Sequence[str]:
        """The phases to update, in order, at this step (from 0) of a run of `steps`."""
        return ("model",)

    def captioning_parameters(self) -> Iterable[nn.Parameter]:
        """The parameters that `sample` uses."""
        return (p for key, p in self.named_parameters() if not self.is_training_only(key))

    def is_training_only(self, key: str) -> bool:
        """Whether a `state_dict` entry is left out of checkpoints, as a discriminator's is."""
        return False
