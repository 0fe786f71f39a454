"""CUB's two official archives, and whether a copy holds the published captions and split."""

import hashlib
import json

from captionlab.data.dataset import Dataset
from captionlab.data.download import Archive
from captionlab.data.text import words

PHOTOS = [
    Archive(
        "CUB_200_2011.tgz",
        "https://data.caltech.edu/records/65de6-vp158/files/CUB_200_2011.tgz",
        "97eceeb196236b17998738112f37df78",
        parts=("CUB_200_2011",),
    )
]
# Reed et al.'s captions with the usual split, as AttnGAN's authors publish them. They give no sum.
CAPTIONS = Archive(
    "birds.zip",
    "https://drive.usercontent.google.com/download"
    "?id=1O_LtUP9sch09QH3s_EBAgLEctBQ5JBSJ&export=download&confirm=t",
    parts=("text", "train", "test"),
)
# In place of the archive's sum, that of its contents: `text_digest` of the published captions.
TEXT_SHA256 = "9f51bc700ccacbe2d39d6ff027bbb34ecd2b82a0d910aebe7a09f3f085f58665"


def text_digest(dataset: Dataset) -> str:
    """SHA-256 over each photo's split, name and words, which no packing or encoding changes."""
    digest = hashlib.sha256()
    for split in (dataset.train, dataset.val, dataset.test):
        rows = [[sample.id, *map(words, sample.captions)] for sample in split]
        digest.update(json.dumps(rows).encode())
    return digest.hexdigest()


def verdict(dataset: Dataset) -> str:
    """Whether scores on it can be compared with published ones."""
    if text_digest(dataset) == TEXT_SHA256:
        return "The captions and the split match their checksum."
    return (
        "Warning: the captions or the split do not match their checksum, so scores cannot be "
        "compared with the published ones. To start again, remove text/, train/, test/ and "
        f"{CAPTIONS.name} from {dataset.root}."
    )
