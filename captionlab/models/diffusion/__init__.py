"""MC-Diffusion. Read it in this order:

    method.py     the thesis's chapter 4, from the noise schedule to Algorithm 2
    denoiser.py   the network that predicts the clean caption
    run.py        the object that gives a sampler its guided predictions
    samplers.py   the other samplers

`schedules.py`, `loss.py` and `orders.py` are tables of alternatives to the thesis's choices.
"""
