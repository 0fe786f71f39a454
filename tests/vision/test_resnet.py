import timm
import torch
import torch.nn.functional as F

from captionlab.data.hub import hub_file
from captionlab.data.photos import load_photo
from captionlab.ui.photos import GALLERY
from captionlab.vision import resnet
from captionlab.vision.backbone import imagenet_pixels


@torch.no_grad()
def test_it_computes_what_timms_does_with_its_weights():
    theirs = timm.create_model(
        "resnet18", checkpoint_path=hub_file(resnet.NAME, "model.safetensors")
    )
    photo = load_photo(GALLERY / "lark.jpg")
    pixels = imagenet_pixels([photo], resnet.SIDE)
    stages = theirs.eval().forward_intermediates(pixels, indices=4, intermediates_only=True)
    cells = torch.cat([F.adaptive_avg_pool2d(stage, resnet.GRID) for stage in stages], 1)
    ours = torch.from_numpy(resnet.describe([photo])["cells"].copy()).float()
    assert torch.allclose(ours, cells.flatten(2).mT, rtol=1e-2, atol=1e-3)
    assert torch.allclose(
        resnet.class_probabilities(photo).cpu(), theirs(pixels)[0].softmax(-1), atol=1e-3
    )
