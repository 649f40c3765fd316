"""From latents to variables, without true factors."""
