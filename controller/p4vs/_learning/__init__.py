"""What a switch holds beside its rule file: learned addresses, learned rules, and the time that each has left."""
