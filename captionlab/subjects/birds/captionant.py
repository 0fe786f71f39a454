"""CaptionANT for birds: three losses that the slides lack, on what is said of a bird's parts."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from captionlab.data.text import Vocabulary
from captionlab.models.captionant.config import CaptionAntConfig
from captionlab.models.captionant.features import ImageFeatures
from captionlab.models.captionant.network import CaptionAntNetwork
from captionlab.models.network import Batch, Extras
from captionlab.subject import Lists
from captionlab.subjects.birds.claims import place_of, plain_words
from captionlab.subjects.birds.part_reader import as_stored, require_lists
from captionlab.subjects.birds.parts import LOCATED, PART_OF, PARTS

FLOOR = 0.05  # added to a chance before its logarithm, so that no one claim rules a batch
MARGIN = 1e-4  # keeps the logarithm of a certain repeat finite


class ClaimFeatures(ImageFeatures):
    """With `model.claim_loss`, each view also learns the claims that people make of the photo."""

    def __init__(
        self, config: CaptionAntConfig, words: int, code_vectors: Tensor, grid: int
    ) -> None:
        super().__init__(config, words, code_vectors, grid)
        if config.claim_loss:
            count = len(config.lists["parts"]) * len(config.lists["colours"])
            self.claims = nn.Linear(config.feature_size, count)
            nn.init.constant_(self.claims.bias, -3.0)

    def view_losses(self, views: list[Tensor], batch: Batch) -> list[Tensor]:
        losses = super().view_losses(views, batch)
        if self.config.claim_loss and "support" in batch.extras:
            support = _support(batch.extras, self.config.lists)
            for view in views:
                logits = self.claims(view).float()
                error = F.binary_cross_entropy_with_logits(logits, support, reduction="sum")
                losses.append(self.config.claim_loss * error / len(support))
        return losses


class BirdCaptionAnt(CaptionAntNetwork):
    """Its generator is also pulled to supported claims, and to naming each part once."""

    Features = ClaimFeatures
    teaching_heads = (*CaptionAntNetwork.teaching_heads, "claims")

    def __init__(
        self, config: CaptionAntConfig, vocabulary: Vocabulary, code_vectors: Tensor, grid: int
    ) -> None:
        require_lists(config.lists)
        super().__init__(config, vocabulary, code_vectors, grid)
        self.claims = Claims(config.lists, vocabulary)
        self.learns_claims = bool(config.claim_loss or config.lambda_c)

    def word_pulls(self, logits: Tensor, batch: Batch) -> dict[str, tuple[float, Tensor]]:
        config, pulls = self.config, super().word_pulls(logits, batch)
        if config.lambda_c and "support" in batch.extras:
            support = _support(batch.extras, config.lists)
            support = support.repeat_interleave(batch.tokens.shape[1], 0)
            pulls["unsupported"] = config.lambda_c, self.claims.unsupported(logits, support)
        if config.lambda_o:
            pulls["repeated"] = config.lambda_o, self.claims.repeated(logits)
        return pulls


class Claims(nn.Module):
    """`claims.mentions_of` for (rows, L, V) logits, so that claims have gradients.

    It has the parser's words, and one wording: a colour belongs to the next part named.
    """

    colours: Tensor  # (V, colours): 1 where the word is that colour
    parts: Tensor  # (V, parts)
    places: Tensor  # (V, places): see `claims.place_of`
    owners: Tensor  # the same, with "with" for the body, as in "this bird is black with …"

    def __init__(self, lists: Lists, vocabulary: Vocabulary) -> None:
        super().__init__()
        self.body = lists["parts"].index("body")
        words = ["".join(plain_words(token)) for token in vocabulary.tokens]
        colours = [[word == colour for colour in lists["colours"]] for word in words]
        parts = [[PART_OF.get(word) == part for part in lists["parts"]] for word in words]
        known = sorted(set(map(place_of, PART_OF)))
        places = [[place_of(word) == place for place in known] for word in words]
        self.register_buffer("places", torch.tensor(places).float(), persistent=False)
        self.register_buffer("colours", torch.tensor(colours).float(), persistent=False)
        self.register_buffer("parts", torch.tensor(parts).float(), persistent=False)
        self.register_buffer("owners", self.parts.clone(), persistent=False)
        self.owners[[word == "with" for word in words], self.body] = 1

    def unsupported(self, logits: Tensor, support: Tensor) -> Tensor:
        """−log of the chance that people make each claim of the outputs, summed, over L.

        `support` is (rows, parts × colours). The likeliest words say where the claims are. Colour
        and part are then both drawn from the output, so either may change to make a claim true.
        It also costs to name a part that has no supported claim at all.
        """
        chances = logits.float().softmax(-1)
        tokens, length = chances.argmax(-1), logits.shape[1]
        is_colour, is_part = self.colours[tokens].sum(-1), self.owners[tokens].sum(-1) > 0
        places = torch.arange(length, device=tokens.device)
        follows = is_part[:, None] & (places > places[:, None])  # (rows, L, L)
        nouns = places.where(follows, length).amin(-1)
        claimed = is_colour * (nouns < length)  # (rows, L)
        colour = F.normalize(chances @ self.colours, p=1, dim=-1)
        # The body and the parts cannot trade places, or "a brown belly" becomes "a brown bird".
        of_body = self.owners[tokens][..., self.body, None] > 0
        is_body = torch.arange(self.parts.shape[1], device=tokens.device) == self.body
        part = F.normalize((chances @ self.owners) * (of_body == is_body), p=1, dim=-1)
        part = part.gather(1, nouns.clamp(max=length - 1)[..., None].expand_as(part))
        support = support.float().unflatten(1, (part.shape[-1], -1))
        true = ((part @ support) * colour).sum(-1)
        unknown = (support.sum(-1) == 0) & ~is_body  # (rows, parts)
        stray = ((chances @ self.parts) * unknown[:, None]).sum(-1)
        return (claimed * _surprise(true) + _surprise(1 - stray)).mean()

    def repeated(self, logits: Tensor) -> Tensor:
        """−log of the chance that no place comes twice, nor a colour as in "red and red", over L.

        Each pair of positions is taken as independent of the others.
        """
        chances = logits.float().softmax(-1)
        place, colour = chances @ self.places, chances @ self.colours
        same_place = (place @ place.mT).triu(1).flatten(1)
        same_colour = (colour[:, 2:] * colour[:, :-2]).sum(-1)
        differ = 1 - torch.cat([same_place, same_colour], 1) / (1 + MARGIN)
        return -differ.log().sum(1).mean() / logits.shape[1]


def _support(extras: Extras, lists: Lists) -> Tensor:
    """(B, parts × colours): the chance that people make each claim."""
    support = extras["support"].clone()
    if "unseen" in extras:  # Nothing is true of a part that is under paint or out of sight.
        hidden = extras["unseen"] | (extras["points"][..., -1] > 0)
        support[:, [list(PARTS).index(part) for part in LOCATED]] *= ~hidden[..., None]
    return as_stored(support, lists, "parts", "colours").flatten(1)


def _surprise(chance: Tensor) -> Tensor:
    return -((chance + FLOOR) / (1 + FLOOR)).log()
