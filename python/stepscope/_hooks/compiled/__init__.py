"""What the hooks for TensorFlow and JAX share. Their steps run inside compiled functions."""
