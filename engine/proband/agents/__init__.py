"""Players that are not people: language models, and the bots that stand in for them."""
