"""COCO's official photos of 2014, with Karpathy's captions and split."""

from captionlab.data.dataset import Dataset
from captionlab.data.download import Archive

# COCO's own page gives these addresses without TLS, so the sums are what vouches for the files.
PHOTOS = [
    Archive(f"{name}.zip", f"http://images.cocodataset.org/zips/{name}.zip", md5, parts=(name,))
    for name, md5 in [
        ("train2014", "0da8c0bd3d6becc4dcb32757491aca88"),
        ("val2014", "a3d79f5ed8d289b7a7554ce06a5782b3"),
    ]
]
CAPTIONS = Archive(
    "caption_datasets.zip",
    "https://cs.stanford.edu/people/karpathy/deepimagesent/caption_datasets.zip",
    parts=("dataset_coco.json",),
)
SPLIT_SIZES = (113_287, 5_000, 5_000)  # Training takes in the photos marked `restval`.


def verdict(dataset: Dataset) -> str:
    """Whether scores on it can be compared with published ones."""
    if tuple(map(len, (dataset.train, dataset.val, dataset.test))) == SPLIT_SIZES:
        return "The splits have as many photos as Karpathy's. The archives may now be removed."
    sizes = "{:,}, {:,} and {:,}".format(*SPLIT_SIZES)
    return (
        f"Warning: Karpathy's splits have {sizes} photos, so scores here cannot be compared with "
        f"published ones. Remove from {dataset.root} what is incomplete, and run this again."
    )
