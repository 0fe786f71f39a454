"""The `[model]` table of a CaptionANT recipe. The slides give no values, so these are ours."""

from typing import Literal, Self

from pydantic import Field, model_validator

from captionlab.models.code_reader import ReaderConfig
from captionlab.models.network import WIDEST
from captionlab.schema import Count

MOST_STYLES = 8


class CaptionAntConfig(ReaderConfig):
    """Sizes, the switches behind the ablations, loss weights, and the order of training."""

    length: int = Field(16, ge=2, le=256)
    heads: Count = 4
    expansion: int = Field(2, ge=1)
    word_size: int = Field(32, ge=2)  # of the word representations that the GAN works in
    feature_size: int = Field(96, ge=4)  # of each pooled image feature
    noise_size: int = Field(16, ge=1)  # of each z
    width: int = Field(96, ge=4, le=WIDEST)  # the generator's
    blocks: Count = 2
    mapper_width: int = Field(64, ge=4)
    mapper_blocks: Count = 1
    discriminator_width: int = Field(64, ge=4)
    discriminator_blocks: Count = 2

    # "pulls" trains by our additions alone, as a control.
    objective: Literal["adversarial", "likelihood", "pulls"] = "adversarial"
    feature_ensemble: bool = True
    modulation: Literal["sm", "pasm", "light-pasm"] = "light-pasm"
    structure: Literal["A", "B"] = "B"  # the image is the discriminator's input, or a dot product

    lambda_d: float = Field(1.5, ge=0)  # C_d; a weight of 0 switches a constraint off
    lambda_g: float = Field(0.7, ge=0)  # C_g
    lambda_r: float = Field(0.15, ge=0)  # C_r
    lambda_s: float = Field(0.02, ge=0)  # the size of the hint, within C_r
    tau: float = Field(0.2, gt=0)
    rho: float = Field(0.5, ge=0, le=1)  # the share of the target that the hint does not see
    lipschitz: float = Field(10.0, ge=0)  # the weight of the gradient penalty…
    lipschitz_share: float = Field(0.25, gt=0, le=1)  # …and the share of a batch that pays it

    mapper_corruption: float = Field(0.15, ge=0, le=1)  # the share of words masked or replaced
    mapper_kl: float = Field(0.1, ge=0)

    # The mapper and the image features learn first, side by side, and are then frozen.
    pretraining_steps: int = Field(600, ge=0)
    claim_loss: float = Field(0.0, ge=0)  # the image features also learn the subject's claims

    # The rest are not on the slides, and are off by default.
    styled: bool = False  # the image features also say which style to write in
    wordings: int = Field(0, ge=0)  # round the noise to one of so many vectors
    # Before the GAN, the generator learns those wordings, or without them to be a VAE's decoder.
    warm_start_steps: int = Field(0, ge=0)
    warm_start_kl: float = Field(1.2, ge=0)
    tune_features: bool = False  # The image features go on learning with the generator.
    lambda_n: float = Field(0.0, ge=0)  # the pull to the nearest caption…
    memory: int = Field(4096, ge=1)  # …among this many recent training captions…
    choices: int = Field(0, ge=0)  # …or, if above 0, to the phrases of so many of the photo's own
    lambda_w: float = Field(0.0, ge=0)  # the pull to sentences made of known phrases
    # Only a subject's variant of the network reads these two, and `claim_loss`.
    lambda_c: float = Field(0.0, ge=0)  # the pull to claims that people make about the photo
    lambda_o: float = Field(0.0, ge=0)  # the pull to naming each part only once

    @property
    def views(self) -> int:
        """How many image features there are, each with its own z."""
        return 2 if self.feature_ensemble else 1

    @property
    def follows_style(self) -> bool:
        return self.styled

    @property
    def view_size(self) -> int:
        """Of each image feature, with its one-hot style if there is one."""
        return self.feature_size + MOST_STYLES * self.styled

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        for name in ("width", "mapper_width", "discriminator_width"):
            if getattr(self, name) % self.heads:
                raise ValueError(f"model.{name} should be a multiple of model.heads.")
        if self.styled and len(self.styles) > MOST_STYLES:
            raise ValueError(f"model.styled allows at most {MOST_STYLES} styles.")
        if not self.choices and (self.lambda_w or self.wordings and self.warm_start_steps):
            raise ValueError(
                "model.lambda_w, and a warm start with model.wordings, need model.choices above 0."
            )
        if self.objective == "pulls" and not (self.lambda_n or self.lambda_w):
            raise ValueError("The objective pulls needs model.lambda_n or model.lambda_w above 0.")
        return self
