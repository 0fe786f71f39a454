"""MC-Diffusion (the thesis's chapter 4). The maths is pure functions on tensors."""
