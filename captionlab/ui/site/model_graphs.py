"""A diffusion model's graphs: its network, guidance and the samplers' steps.

Each is made of the functions that the app calls, for one caption. `static/live/run.js` loops over
them as `Run` and the samplers do.
"""

from collections.abc import Callable
from functools import partial
from types import SimpleNamespace
from typing import Any

import torch
from torch import Tensor

from captionlab.models.code_reader import Condition, EmbeddedCodes
from captionlab.models.diffusion.explain import step_forward
from captionlab.models.diffusion.method import Step, guided_step, moves, prior
from captionlab.models.diffusion.network import DiffusionNetwork
from captionlab.models.diffusion.samplers import settle_end, write_surest
from captionlab.models.diffusion.schedules import SCHEDULES
from captionlab.models.drawing import (
    RepeatPenalty,
    among_kept,
    chance_of,
    doubts,
    draw,
    nucleus,
    sharpen,
)
from captionlab.models.guidance import RULES, Guider
from captionlab.models.masks import MASKS, apply_mask
from captionlab.ui.site.graphs import NotExportable, graph

Tensors = dict[str, Tensor]
NUMBER = torch.tensor(0.5)  # an example of any setting


class ModelGraphs:
    """`graphs` by name. `rules` and `masks` have the entries that could be exported."""

    def __init__(self, network: DiffusionNetwork, grid: int) -> None:
        self.network, self.schedule, self.graphs = network, network.schedule, dict[str, bytes]()
        self.mask = network.vocabulary.mask_id
        # Examples, which fix the shapes.
        self._codes = torch.zeros(1, grid**2, dtype=torch.long)
        self._tokens = torch.full((1, network.length), self.mask)
        self._chances = torch.full((1, network.length, self.mask), 1 / self.mask)

        self._add_network()
        self._add_truncation()
        self._add_steps()
        self.masks = [name for name in MASKS if _succeeds(partial(self._add_mask, name))]
        self.rules: dict[str, dict[str, str]] = {}  # the names of each one's two graphs
        for name in RULES:
            _succeeds(partial(self._add_rule, name))

    def _uniform(self, *shape: int) -> Tensor:
        return torch.zeros(1, self.network.length, *shape)

    def _add_network(self) -> None:
        denoiser, reader = self.network.denoiser, self.network.denoiser.read
        vocabulary = self.network.vocabulary
        penalty = RepeatPenalty.of("on", vocabulary, torch.device("cpu"))
        assert penalty

        def embed(codes: Tensor, paint: Tensor) -> Tensors:
            embedded = reader.embed_codes(codes, paint)
            found = {f"found{index}": part for index, part in enumerate(embedded.found)}
            return {"vectors": embedded.vectors, "salience": reader.salience(embedded), **found}

        def read(vectors: Tensor, paint: Tensor, masked: Tensor, **found: Tensor) -> Tensors:
            y = reader(EmbeddedCodes(vectors, paint, (*found.values(),)), masked)
            unit = float(reader.has_words)  # `denoise` multiplies by the setting.
            return {**y._asdict(), "doubted": doubts(unit, reader, y.summary, vocabulary)}

        def denoise(tokens: Tensor, t: Tensor, style: Tensor, **given: Tensor) -> Tensors:
            xt, y = tokens[:, None], Condition(*(given[part] for part in Condition._fields))
            logits = denoiser(xt, t.view(1, 1), style.view(1, 1), y)[:, 0] + given["bias"]
            grounded = logits - given["grounding"] * given["doubted"][:, None]
            return {
                "chances": logits.softmax(-1),
                "held": grounded - given["holds"] * penalty.anywhere(tokens),
            }

        paint = self._codes.bool()
        embedded = embed(self._codes, paint)
        del embedded["salience"]
        self.graphs["embed"] = graph(embed, codes=self._codes, paint=paint)
        self.graphs["read"] = graph(read, paint=paint, masked=paint, **embedded)
        self.graphs["denoise"] = graph(
            denoise,
            tokens=self._tokens,
            t=NUMBER,
            style=torch.tensor(0),
            bias=self._chances,
            holds=NUMBER,
            grounding=NUMBER,
            **read(paint=paint, masked=paint, **embedded),
        )

    def _add_truncation(self) -> None:
        def by_temperature(chances: Tensor, temperature: Tensor) -> Tensors:
            return {"truncated": sharpen(chances, 1 / temperature)}  # At 0, the power is infinite.

        def by_top_p(chances: Tensor, top_p: Tensor) -> Tensors:
            return {"truncated": nucleus(chances, chances.topk(self.mask).values, top_p)}

        self.graphs["temperature"] = graph(
            by_temperature, chances=self._chances, temperature=NUMBER
        )
        self.graphs["top_p"] = graph(by_top_p, chances=self._chances, top_p=NUMBER)

    def _add_steps(self) -> None:
        schedule, mask = self.schedule, self.mask

        def surest(
            tokens: Tensor, guided: Tensor, truncated: Tensor, u: Tensor, **numbers: Tensor
        ) -> Tensors:
            word, noise = draw(truncated, u), SCHEDULES[schedule.curve].function
            tokens = settle_end(tokens, word, chance_of(word, guided) >= numbers["ending"], mask)
            share = 1 - noise(numbers["s"]) / noise(numbers["t"])
            some = write_surest(tokens, word, guided.amax(-1), share, mask)
            return {"next": some.where(numbers["s"] > 0, word.where(tokens == mask, tokens))}

        def forward(tokens: Tensor, s: Tensor, t: Tensor, u: Tensor) -> Tensors:
            step = schedule.between(s, t)
            after = step_forward(tokens, step.keep, step.mask, schedule, u)
            return {"next": after, "masses": torch.stack(tuple(schedule.masses(t)))}

        step = {"tokens": self._tokens, "s": NUMBER, "t": NUMBER}
        drawn = {"guided": self._chances, "truncated": self._chances, "u": self._uniform()}
        self.graphs["surest"] = graph(surest, ending=NUMBER, **step, **drawn)
        self.graphs["prior"] = graph(lambda u: {"next": prior(schedule, u)}, u=self._uniform(2))
        self.graphs["forward"] = graph(forward, **step, u=self._uniform(2))
        self.graphs["x0"] = self._thesis_step("x0", "none")

    def _thesis_step(self, mix: str, rule: str) -> bytes:
        def step(tokens: Tensor, s: Tensor, t: Tensor, u: Tensor, **given: Tensor) -> Tensors:
            logits = torch.stack([given["full"], given["masked"]]) / given["temperature"]
            gamma: Any = given["gamma"]
            run: Any = SimpleNamespace(  # all that a step asks of a `Run`
                mask=self.mask,
                guider=Guider(rule, gamma),
                truncated=given["truncated"],
                each_branch=partial(among_kept, logits, given["truncated"]),
            )
            planned: Any = (s, t, moves(s, t, self.schedule), u, None)
            return {"next": guided_step(run, tokens, Step(*planned), self.schedule, mix)}

        numbers = dict.fromkeys(("s", "t", "gamma", "temperature"), NUMBER)
        chances = dict.fromkeys(("full", "masked", "truncated"), self._chances)
        return graph(step, tokens=self._tokens, u=self._uniform(4), **numbers, **chances)

    def _add_mask(self, name: str) -> None:
        def hide(codes: Tensor, rate: Tensor, u: Tensor, salience: Tensor) -> Tensors:
            return {"drawn": apply_mask(name, codes, rate, u, lambda: salience)}

        floats = self._codes.float()
        self.graphs[f"mask {name}"] = graph(
            hide, codes=self._codes, rate=NUMBER, u=floats, salience=floats
        )

    def _add_rule(self, name: str) -> None:
        """Rules that have a function in common share its graph."""

        def guide(gamma: Any, t: Any, tokens: Tensor, bias: Tensor, **logits: Tensor) -> Tensors:
            scores = Guider(name, gamma).guide(logits["full"], logits["masked"], t, tokens)
            return {"guided": (scores + bias).softmax(-1)}

        def on_posteriors(rule: str) -> Callable[..., Tensor]:
            return RULES[rule].on_posteriors or RULES[rule].function

        same = next(other for other in RULES if RULES[other].function is RULES[name].function)
        alike = next(other for other in RULES if on_posteriors(other) is on_posteriors(name))
        names = {"guide": f"guide {same}", "posterior": f"posterior {alike}"}
        if names["guide"] not in self.graphs:
            chances = dict.fromkeys(("full", "masked", "bias"), self._chances)
            self.graphs[names["guide"]] = graph(
                guide, gamma=NUMBER, t=NUMBER, tokens=self._tokens, **chances
            )
        if names["posterior"] not in self.graphs:
            self.graphs[names["posterior"]] = self._thesis_step("posterior", name)
        self.rules[name] = names


def _succeeds(export: Callable[[], None]) -> bool:
    try:
        export()
    except NotExportable:
        return False
    return True
