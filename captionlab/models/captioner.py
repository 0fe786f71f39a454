"""The one path from photos to captions, used by the app, the command line and validation."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from statistics import fmean
from typing import Any

import torch
from torch import Tensor

from captionlab.data.migrations import upgraded
from captionlab.data.output import overwriting
from captionlab.data.photos import PhotoSource
from captionlab.data.store import (
    bundled,
    find_checkpoint,
    load_weights,
    read_config,
    shipped_names,
    write_checkpoint,
)
from captionlab.data.text import PAD, Vocabulary, vocabulary_from_config
from captionlab.errors import UserError
from captionlab.faults import are_ids, guarded
from captionlab.hardware import build_to_load, to_device
from captionlab.models.autoregressive import AutoregressiveNetwork
from captionlab.models.captionant.network import CaptionAntNetwork
from captionlab.models.choice import choose
from captionlab.models.diffusion.network import DiffusionNetwork
from captionlab.models.network import Decoded, Frames, Network, NetworkConfig
from captionlab.models.noise import Noise
from captionlab.models.saving import card_text, read_card, save_model, write_card
from captionlab.models.settings import DEFAULT_SEED, FAST, HUMAN, Settings, checked_seed
from captionlab.subject import Subject, subject_named
from captionlab.tables import Entry, Table
from captionlab.vision.encoder import Encoded, Encoder
from captionlab.vision.tokenizer import TOKENIZERS, Tokenizer, load_tokenizer

NETWORKS = Table("network", Entry)  # subclasses of `Network`, by a recipe's `kind`
NETWORKS.add("diffusion", DiffusionNetwork)
NETWORKS.add("autoregressive", AutoregressiveNetwork)
NETWORKS.add("captionant", CaptionAntNetwork)
NETWORKS.seal()
ROWS = 64  # captions decoded at once


def network_class(kind: str) -> type[Network]:
    """Look a kind up in `NETWORKS`."""
    return NETWORKS.subclass(kind, Network)


def build_network(
    kind: str, config: NetworkConfig, vocabulary: Vocabulary, tokenizer: Tokenizer
) -> Network:
    """A new network of this kind, or of the variant of it that its subject has."""
    build = subject_named(config.reader_subject).variant(network_class(kind), config)
    return build(config, vocabulary, tokenizer.vectors, tokenizer.grid)


@dataclass(frozen=True, eq=False)
class Trace:
    """How one caption was written, with all that is needed to draw or repeat it."""

    captioner: "Captioner"
    encoded: Encoded
    settings: Settings
    seed: int
    frames: Frames

    @property
    def caption(self) -> str:
        return self.captioner.vocabulary.decode(self.frames.tokens[-1].tolist())

    def __repr__(self) -> str:
        return f"Trace({self.caption!r}, {len(self.frames.tokens)} frames)"


@dataclass(frozen=True)
class Result:
    """A caption. When several were drawn, `others` holds those that were not picked."""

    caption: str
    passes: int  # over all the draws
    trace: Trace | None = None
    others: tuple[str, ...] = ()


@dataclass(eq=False)
class Captioner:
    """A network with the encoder that it was trained on and its default settings."""

    name: str
    kind: str
    config: NetworkConfig
    network: Network
    encoder: Encoder
    defaults: Settings
    trace_class: type[Trace] = Trace  # `captionlab.load` gives one that a notebook can play
    trained_on: str = ""  # the name of its dataset, if that was recorded
    card: str = ""  # the README.md that came with it
    fast: Mapping[str, Any] = field(default_factory=FAST.copy)  # what `fast=True` changes

    def __post_init__(self) -> None:
        self.defaults = self.defaults.of_model(self.kind, self.fast)

    @property
    def vocabulary(self) -> Vocabulary:
        return self.network.vocabulary

    @property
    def device(self) -> torch.device:
        return next(self.network.parameters()).device

    @property
    def parameter_count(self) -> int:
        """The parameters that captioning uses."""
        return sum(p.numel() for p in self.network.captioning_parameters())

    @property
    def styles(self) -> tuple[str, ...]:
        """The styles that it can be asked for. A network without any ignores the setting."""
        return self.config.styles if self.config.follows_style else ()

    @property
    def subject(self) -> Subject:
        return self.encoder.subject

    @property
    def regions(self) -> tuple[str, ...]:
        """The names that `region` can find."""
        reader = self.network.code_reader
        return tuple(reader.regions) if reader else ()

    def caption(self, photo: PhotoSource, seed: int = DEFAULT_SEED, **settings: Any) -> str:
        """Caption a file, a PIL image or an array. Keywords override the default `Settings`."""
        chosen = self.defaults.replace(**settings)
        return self.generate([self.encoder.encode(photo)], chosen, seed)[0].caption

    def trace(self, photo: PhotoSource, seed: int = DEFAULT_SEED, **settings: Any) -> Trace:
        """`caption`, step by step."""
        chosen = self.defaults.replace(**settings)
        trace = self.generate([self.encoder.encode(photo)], chosen, seed, trace=True)[0].trace
        assert trace is not None
        return trace

    @torch.inference_mode()
    def generate(
        self,
        photos: Sequence[Encoded],
        settings: Settings | None = None,
        seed: int = DEFAULT_SEED,
        trace: bool = False,
    ) -> list[Result]:
        """One result a photo, which depends on that photo, the settings and the seed alone."""
        settings, seed = settings or self.defaults, checked_seed(seed)
        self.check(settings)
        draws, device = settings.samples, self.device
        sample = guarded(f"network {self.kind}", self.network.sample, self._check_decoded)
        results = []
        for start in range(0, len(photos), max(ROWS // draws, 1)):
            batch = photos[start : start + max(ROWS // draws, 1)]
            codes = torch.stack([p.codes for p in batch]).repeat_interleave(draws, 0)
            noise = Noise(((seed, p.key, i) for p in batch for i in range(draws)), device)
            decoded = sample(codes.to(device), settings, noise, trace)
            for index, photo in enumerate(batch):
                drawn = decoded[index * draws : (index + 1) * draws]
                captions = [self.vocabulary.decode(d.tokens.tolist()) for d in drawn]
                best = self._choose(captions, photo, settings) if draws > 1 else 0
                frames = drawn[best].frames
                story = self.trace_class(self, photo, settings, seed, frames) if frames else None
                caption = captions.pop(best)
                results.append(
                    Result(caption, sum(d.passes for d in drawn), story, tuple(captions))
                )
        return results

    @torch.inference_mode()
    def log_likelihood(
        self, photo: PhotoSource | Encoded, caption: str, seed: int = DEFAULT_SEED, **settings: Any
    ) -> float:
        """log p(caption | photo) in nats, without guidance. An unknown word counts as [UNK].

        It is exact for an autoregressive model. For diffusion it is an estimate of the ELBO, and
        the mean of `samples` such estimates. One seed corrupts alike for every photo and caption.
        """
        chosen, seed = self.defaults.replace(**settings), checked_seed(seed)
        self.check(chosen)
        vocabulary, length = self.vocabulary, self.network.length
        ids = [index for word in vocabulary.words(caption) for index in vocabulary.pieces(word)]
        if len(ids) > length:
            raise UserError(
                f"The caption has {len(ids)} tokens; {self.name} writes {length}. Shorten it."
            )
        codes = (photo if isinstance(photo, Encoded) else self.encoder.encode(photo)).codes
        row = codes[None].to(self.device)
        tokens = row.new_tensor([ids + [PAD] * (length - len(ids))])
        draws = (Noise([(seed, draw)], self.device) for draw in range(chosen.samples))
        return fmean(float(self.network.log_likelihood(row, tokens, chosen, n)) for n in draws)

    @torch.inference_mode()
    def unseen(self, photo: Encoded, settings: Settings) -> list[str]:
        """The parts that it finds hidden by the settings' paint, and so leaves out of a caption."""
        self.check(settings)
        reader = self.network.code_reader
        return reader.unseen(reader.embed_codes(*self._shown(photo, settings))) if reader else []

    @torch.inference_mode()
    def region(self, photo: Encoded, name: str) -> list[int]:
        """The code positions around one of `regions`, such as "head", as the model finds it."""
        reader = self.network.code_reader
        if not reader or name not in self.regions:
            known = f"it finds {', '.join(self.regions)}" if self.regions else "it finds no parts"
            raise UserError(f"{self.name} cannot find the {name:.40}: {known}.")
        return reader.region(reader.embed_codes(*self._shown(photo, Settings())), name)

    def check(self, settings: Settings) -> None:
        """Refuse settings that this model cannot follow."""
        positions = self.encoder.tokenizer.grid**2
        if max(settings.hidden, default=0) >= positions:
            raise UserError(f"Hidden positions should be below {positions}.")
        if self.styles and settings.style not in (*self.styles, HUMAN):
            raise UserError(
                f"{self.name} was not trained in the {settings.style} style; "
                f"it has {' and '.join(self.styles)}."
            )
        if self.kind != "diffusion" and (settings.template or settings.pins or settings.start):
            raise UserError(f"{self.name} cannot fill in around given words; diffusion models can.")

    def save(self, folder: str | Path, overwrite: bool = False) -> None:
        """Write a checkpoint folder with its card. Other weights there need `overwrite`."""
        with overwriting(overwrite):
            save_model(Path(folder).expanduser(), self.write)

    def write(self, folder: Path) -> None:
        """`save`, into a folder of our own. Any but the default tokenizer goes inside."""
        tokenizer = self.encoder.tokenizer
        if tokenizer.fingerprint != load_tokenizer().fingerprint:
            tokenizer.save(folder / "tokenizer")
        config = {
            "kind": self.kind,
            "model": self.config.model_dump(),
            "defaults": self.defaults.model_dump(),
            "fast": dict(self.fast),
            "tokenizer": tokenizer.fingerprint,
            "subject": self.subject.name,
            "framing": self.subject.framing,
            "vocabulary": self.vocabulary.to_config(),
            "trained_on": self.trained_on,
        }
        state = self.network.state_dict()
        kept = {k: v for k, v in state.items() if not self.network.is_training_only(k)}
        write_checkpoint(folder, config, kept)
        write_card(folder, self.card or card_text(self.kind, self.parameter_count, {}))

    def _check_decoded(self, decoded: Any, codes: Tensor, *others: Any) -> str | None:
        """What `Network.sample` must return, since the network may be a plugin's."""
        size = len(self.vocabulary)

        def is_caption(one: Any) -> bool:
            has_tokens = isinstance(one, Decoded) and isinstance(one.tokens, Tensor)
            return has_tokens and are_ids(one.tokens, (one.tokens.numel(),), size)

        fits = isinstance(decoded, list) and len(decoded) == len(codes)
        wanted = f"a list of {len(codes)} Decoded, each with a row of token ids below {size}"
        return None if fits and all(map(is_caption, decoded)) else wanted

    def _shown(self, photo: Encoded, settings: Settings) -> tuple[Tensor, Tensor]:
        """One photo's (1, N) codes and paint."""
        codes = photo.codes[None].to(self.device)
        return codes, settings.painted(codes)

    def _choose(self, captions: Sequence[str], photo: Encoded, settings: Settings) -> int:
        """The reader's pick, or without one the draw that best agrees with the others."""
        if not (reader := self.network.code_reader):
            return choose(captions, {})
        summary = reader.summary(*self._shown(photo, settings))[0]
        return reader.pick(captions, summary, self.vocabulary, settings.style)


@torch.inference_mode(False)  # Weights made in that mode could not be trained or edited.
def load_captioner(name: str | Path) -> Captioner:
    """Load a shipped model by name, a checkpoint or run folder, a zip, or a Hub id."""
    folder = find_checkpoint(name, NETWORKS)
    stored = read_config(folder)
    kind = str(stored.get("kind"))
    if kind not in NETWORKS:
        raise UserError(
            f"{name} holds a {kind} model, not a captioner. "
            "If a plugin adds that kind, load it with --plugin FILE."
        )
    stored = upgraded(stored) if stored["format"] == 1 else stored
    if missing := {"model", "defaults", "tokenizer", "subject", "vocabulary"} - stored.keys():
        raise UserError(f"The config.json of {name} lacks {', '.join(sorted(missing))}.")
    tokenizer = _paired_tokenizer(folder, stored["tokenizer"])
    config = network_class(kind).Config.parse(stored["model"], "model.")
    vocabulary = vocabulary_from_config(stored["vocabulary"])
    network = build_to_load(folder, lambda: build_network(kind, config, vocabulary, tokenizer))
    load_weights(folder, network, optional=network.is_training_only)
    to_device(network)
    encoder = Encoder(tokenizer, _paired_subject(folder, stored))
    defaults, fast = Settings.parse(stored["defaults"]), stored.get("fast", FAST)
    Settings.parse(fast, "fast.")
    shown = Path(name).absolute().name.removesuffix(".zip")
    about: dict[str, Any] = {"trained_on": stored.get("trained_on", ""), "card": read_card(folder)}
    return Captioner(shown, kind, config, network, encoder, defaults, fast=dict(fast), **about)


def _paired_subject(folder: Path, stored: dict[str, Any]) -> Subject:
    subject, framing = subject_named(str(stored["subject"])), stored.get("framing", "")
    if framing != subject.framing:
        raise UserError(
            f"{folder} was trained on photos that were framed by {framing or 'nothing'}, and the "
            f"subject {subject.name} now frames them by {subject.framing or 'nothing'}. "
            "Put its earlier framing back, or train the model again."
        )
    return subject


def _paired_tokenizer(folder: Path, fingerprint: str) -> Tokenizer:
    """The tokenizer inside the checkpoint, beside it, or a shipped one: whichever it names."""
    shipped = sorted(shipped_names(TOKENIZERS), key=lambda name: name != "tokenizer")
    places = [folder / "tokenizer", folder.parent / "tokenizer"]
    places += [bundled("checkpoints") / name for name in shipped]
    for place in places:
        if place.is_dir() and (tokenizer := load_tokenizer(place)).fingerprint == fingerprint:
            return tokenizer
    raise UserError(
        f"{folder} was trained with another tokenizer ({fingerprint}) than the one found. "
        f"Put that tokenizer's checkpoint in {folder / 'tokenizer'}."
    )
