"""CaptionANT as a `Network`: the order in which its parts train, and one-pass captioning."""

import math
from collections.abc import Iterable, Sequence

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from captionlab.data.text import PAD, UNKNOWN, Vocabulary
from captionlab.models.captionant.config import CaptionAntConfig
from captionlab.models.captionant.discriminator import Discriminator
from captionlab.models.captionant.features import ImageFeatures
from captionlab.models.captionant.generator import Generator, Hint, truncated_normal
from captionlab.models.captionant.losses import (
    contrast,
    lipschitz_penalty,
    nearest_caption,
    reconstruction,
)
from captionlab.models.captionant.mapper import Mapper
from captionlab.models.captionant.pulls import KnownPhrases, nearest_phrases
from captionlab.models.captionant.warm_start import NoiseEncoder, Wordings
from captionlab.models.code_reader import CodeReader
from captionlab.models.network import Batch, Decoded, Frames, Network
from captionlab.models.noise import Noise
from captionlab.models.settings import Settings

WARM_START_SCALE = 0.2  # of squared distances, against nats
# The `anchor_bonus` of `nearest_phrases`. In the warm start the anchor decides, and the output only
# breaks ties. Afterwards the output decides.
LARGE_BONUS, SMALL_BONUS = 30.0, 0.3


class CaptionAntNetwork(Network):
    """Unless it is `styled`, it writes in whatever mix of styles it was trained on."""

    Config = CaptionAntConfig
    Features = ImageFeatures
    teaching_heads: Sequence[str] = ("words",)  # layers that only teach the image features
    recent: Tensor  # (memory, L): the latest training captions
    known: KnownPhrases  # These two are set by `prepare_for_choices`.
    anchors: Tensor  # (wordings, L)

    def __init__(
        self, config: CaptionAntConfig, vocabulary: Vocabulary, code_vectors: Tensor, grid: int
    ) -> None:
        super().__init__(config, vocabulary, code_vectors, grid)
        self.config = config
        self.choices = config.choices
        self.features = self.Features(config, len(vocabulary), code_vectors, grid)
        self.mapper = Mapper(config, len(vocabulary))
        self.generator = Generator(config)
        self.hint = Hint(config, len(vocabulary))
        self.discriminator = Discriminator(config)
        self.noise_encoder = NoiseEncoder(config)
        self.register_buffer("recent", torch.full((config.memory, config.length), PAD))
        self.wordings = Wordings(config) if config.wordings else None

    def prepare_for_choices(self, choices: Tensor) -> None:
        targets = choices.flatten(0, 1)
        self.known = KnownPhrases(targets, len(self.vocabulary))
        if self.wordings:
            self.anchors = self.wordings.anchors(targets, self.known)

    def parameter_groups(self) -> dict[str, list[nn.Parameter]]:
        tuned = list(self.features.parameters()) if self.config.tune_features else []
        generator = [*self.generator.parameters(), *self.hint.parameters(), *tuned]
        return {
            "features": list(self.features.parameters()),
            "likelihood": [*self.generator.parameters(), *self.mapper.head.parameters(), *tuned],
            "mapper": list(self.mapper.parameters()),
            "warm_start": [*generator, *(() if self.wordings else self.noise_encoder.parameters())],
            "discriminator": list(self.discriminator.parameters()),
            "generator": generator,
        }

    def phases(self, step: int, steps: int) -> Sequence[str]:
        first, second = self.config.pretraining_steps, self.config.warm_start_steps
        # A short run shortens the preparation too, so that at least half of it is adversarial.
        scale = min(steps / max(2 * (first + second), 1), 1)
        step -= round(scale * first)
        if self.config.objective == "likelihood":
            return ("features",) if step < 0 else ("likelihood",)
        if step < 0:
            return ("features", "mapper")
        if step < int(scale * second):
            return ("warm_start",)
        return (
            ("generator",) if self.config.objective == "pulls" else ("discriminator", "generator")
        )

    def is_training_only(self, key: str) -> bool:
        # The mapper's encoder and the hint stay, so that training can go on from a checkpoint.
        return key.startswith(("discriminator.", "noise_encoder.", "recent"))

    def captioning_parameters(self) -> Iterable[nn.Parameter]:
        used = nn.ModuleList([self.features, self.generator, self.mapper.head])
        heads = self.teaching_heads
        return (p for key, p in used.named_parameters() if key.split(".")[-2] not in heads)

    def losses(self, batch: Batch, noise: Noise, phase: str) -> dict[str, Tensor]:
        if phase == "features":
            return {"loss": self.features.loss(batch, noise)}
        shape, tokens = batch.tokens.shape[1:], batch.tokens.flatten(0, 1)
        if phase == "mapper":
            uniform, normal = noise.uniform(*shape, 2), noise.normal(*shape, self.config.word_size)
            return self.mapper.losses(tokens, uniform.flatten(0, 1), normal.flatten(0, 1))

        with torch.set_grad_enabled(self.config.tune_features and phase != "discriminator"):
            features = self.features.of_batch(batch)
        each = features.repeat_interleave(shape[0], 0)
        z = noise.normal(shape[0], self.config.views, self.config.noise_size).flatten(0, 1)
        if phase == "likelihood":
            return {"loss": self._cross_entropy(self._generate(z, each), tokens)}
        with torch.no_grad():
            real = self.mapper(tokens)[0]
        if phase == "discriminator":
            with torch.no_grad():
                fake = self._generate(z, each)
            return self._discriminator_losses(real, fake, features, noise)
        self.recent = torch.cat([tokens, self.recent])[: self.config.memory]
        unseen = noise.uniform(*shape).flatten(0, 1) < self.config.rho
        glimpse = tokens.masked_fill(unseen, self.vocabulary.mask_id)
        if phase == "warm_start" and not self.wordings:
            return self._vae_losses(z, each, real, tokens, glimpse)
        s = self._modulate(z, each)
        fake = self.generator(s).unflatten(0, (len(features), -1))
        if phase == "warm_start":
            return self._anchor_losses(s, fake, z, real, glimpse, batch)
        pulls = self._pulls(fake, z, batch)
        if self.config.objective == "pulls":
            return pulls
        losses = self._generator_losses(s, fake, features.detach(), real, glimpse)
        return losses | pulls | {"loss": losses["loss"] + pulls["loss"]}

    def sample(
        self, codes: Tensor, settings: Settings, noise: Noise, record: bool
    ) -> list[Decoded]:
        style = codes.new_full(codes.shape[:1], self.config.style_index(settings.style))
        features = self.features(codes, settings.painted(codes), style)
        uniform = noise.uniform(self.config.views, self.config.noise_size)
        z = truncated_normal(uniform, settings.truncation)
        logits = self.mapper.head(self._generate(z, features))
        logits[..., UNKNOWN] = -torch.inf
        logits[:, 0, PAD] = -torch.inf  # no empty captions
        tokens = logits.max(-1).indices
        tokens = tokens * (tokens != PAD).cumprod(-1)  # The first padding (id 0) ends a caption.
        if not record:
            return [Decoded(row, 1) for row in tokens]
        at_once, unmasked = torch.ones_like(tokens[0]), torch.zeros_like(codes[0], dtype=torch.bool)
        return [
            Decoded(row, 1, Frames.revealing(row, odds, at_once, 1, unmasked))
            for row, odds in zip(tokens, logits.softmax(-1), strict=True)
        ]

    @property
    def code_reader(self) -> CodeReader:
        return self.features.reader

    def word_pulls(self, logits: Tensor, batch: Batch) -> dict[str, tuple[float, Tensor]]:
        """By name, the weight and the value of each loss on the output's (B·C, L, V) logits."""
        weight = self.config.lambda_w
        return {"whole": (weight, self.known.loss(logits))} if weight else {}

    def _modulate(self, z: Tensor, features: Tensor) -> Tensor:
        return self.generator.modulate(self.wordings(z) if self.wordings else z, features)

    def _generate(self, z: Tensor, features: Tensor) -> Tensor:
        words: Tensor = self.generator(self._modulate(z, features))
        return words

    def _cross_entropy(self, words: Tensor, tokens: Tensor) -> Tensor:
        return F.cross_entropy(self.mapper.head(words).float().flatten(0, 1), tokens.flatten())

    def _vae_losses(
        self, z: Tensor, features: Tensor, real: Tensor, tokens: Tensor, glimpse: Tensor
    ) -> dict[str, Tensor]:
        """A VAE's loss. Its squared error keeps the words where the discriminator expects them."""
        config = self.config
        encoded, kl = self.noise_encoder(real, features, z)
        words = self._generate(encoded, features)
        error = (words - real).square().sum(-1).mean()
        # A few rows teach the hint, which would otherwise start the GAN as noise.
        few = slice(math.ceil(len(z) / 4))
        s = self.generator.modulate(z[few], features[few])
        c_r = self._reconstruction(s, real[few], glimpse[few])
        loss = self._cross_entropy(words, tokens) + config.warm_start_kl * kl / self.length
        loss = loss + WARM_START_SCALE * (error + config.lambda_r * c_r)
        return {"loss": loss, "error": error, "noise_kl": kl, "c_r": c_r}

    def _anchor_losses(
        self, s: Tensor, fake: Tensor, z: Tensor, real: Tensor, glimpse: Tensor, batch: Batch
    ) -> dict[str, Tensor]:
        """The warm start with `wordings`. As in the VAE's, a few rows teach the hint."""
        nearest, few = self._nearest(fake, z, batch, LARGE_BONUS), slice(math.ceil(len(z) / 4))
        c_r = self._reconstruction(s[few], real[few], glimpse[few])
        loss = nearest + WARM_START_SCALE * self.config.lambda_r * c_r
        return {"loss": loss, "nearest": nearest, "c_r": c_r}

    def _discriminator_losses(
        self, real: Tensor, fake: Tensor, features: Tensor, noise: Noise
    ) -> dict[str, Tensor]:
        """L_D = L_AdvD + λ_d·C_d, and the penalty that a Wasserstein critic needs."""
        config = self.config
        real, fake = (words.unflatten(0, (len(features), -1)) for words in (real, fake))
        on_real = self.discriminator(real, features, unpaired=config.lambda_d > 0)
        distance = (on_real[:, 0] - self.discriminator(fake, features)[:, 0]).mean()
        c_d = contrast(on_real, config.tau)
        some = math.ceil(config.lipschitz_share * len(real))
        between = real.lerp(fake, noise.uniform(real.shape[1], 1, 1))[:some]
        penalty = lipschitz_penalty(lambda x: self.discriminator(x, features[:some]), between)
        loss = -distance + config.lambda_d * c_d + config.lipschitz * penalty
        return {"loss": loss, "distance": distance, "c_d": c_d, "penalty": penalty}

    def _generator_losses(
        self, s: Tensor, fake: Tensor, features: Tensor, real: Tensor, glimpse: Tensor
    ) -> dict[str, Tensor]:
        """L_G = L_AdvG + λ_g·C_g + λ_r·C_r."""
        config = self.config
        scores = self.discriminator(fake, features, unpaired=config.lambda_g > 0)
        adversarial, c_g = -scores[:, 0].mean(), contrast(scores, config.tau)
        c_r = self._reconstruction(s, real, glimpse)
        loss = adversarial + config.lambda_g * c_g + config.lambda_r * c_r
        return {"loss": loss, "adversarial": adversarial, "c_g": c_g, "c_r": c_r}

    def _pulls(self, fake: Tensor, z: Tensor, batch: Batch) -> dict[str, Tensor]:
        """Our additions to L_G. One whose weight is 0 is not computed."""
        pulls = {}
        if self.config.lambda_n:
            pulls["nearest"] = self.config.lambda_n, self._nearest(fake, z, batch, SMALL_BONUS)
        pulls |= self.word_pulls(self.mapper.head(fake).flatten(0, 1), batch)
        loss = sum((weight * value for weight, value in pulls.values()), fake.new_zeros(()))
        return {"loss": loss} | {name: value for name, (_, value) in pulls.items()}

    def _nearest(self, fake: Tensor, z: Tensor, batch: Batch, anchor_bonus: float) -> Tensor:
        logits = self.mapper.head(fake)  # (B, C, L, V)
        if batch.choices is None:
            return nearest_caption(logits.flatten(0, 1), self.recent)
        if not self.wordings:
            return nearest_phrases(logits, batch.choices)
        anchors = self.anchors.to(z.device)[self.wordings.choose(z)].view(logits.shape[:3])
        return nearest_phrases(logits, batch.choices, anchors, anchor_bonus)

    def _reconstruction(self, s: Tensor, real: Tensor, glimpse: Tensor) -> Tensor:
        if not self.config.lambda_r:
            return s.new_zeros(())
        hint = self.hint(s, glimpse)
        return reconstruction(real, self.generator(s + hint), hint, self.config.lambda_s)
