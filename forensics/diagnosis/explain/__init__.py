"""Why one reply went wrong: the causes at its turn, what changed in its request, and where a fact was lost."""
