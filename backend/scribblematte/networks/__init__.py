"""The neural networks, shared by the product and by training."""
