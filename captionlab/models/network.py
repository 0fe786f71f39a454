"""What a captioning network offers to the trainer and to `Captioner`."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import ClassVar

from torch import Tensor, nn

from captionlab.data.text import Vocabulary
from captionlab.errors import UserError
from captionlab.models.batch import Batch
from captionlab.models.code_reader import CodeReader
from captionlab.models.config import NetworkConfig
from captionlab.models.noise import Noise
from captionlab.models.settings import Settings

ALTERNATIVES = 4


@dataclass(frozen=True)
class Frames:
    """One caption as it was written. Frame 0 is the blank start; unwritten tokens are [MASK]."""

    tokens: Tensor  # (F, L)
    confidence: Tensor  # (F, L): the model's probability of the token shown; 0 for [MASK]
    alternatives: Tensor  # (F, L, ALTERNATIVES): the likeliest ids in the step to this frame
    probabilities: Tensor  # (F, L, ALTERNATIVES)
    image_mask: Tensor  # (F, N) bool: the codes hidden from the masked branch in that step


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
    def code_reader(self) -> CodeReader | None:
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
