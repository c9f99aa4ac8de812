"""The training loop, and the validated inputs and approximations that it passes to the kernel."""
