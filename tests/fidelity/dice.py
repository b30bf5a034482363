"""Seeded choices."""

import random


class Dice(random.Random):
    def chance(self, probability):
        return self.random() < probability

    def one(self, *choices):
        return self.choice(choices)

    def some(self, choices, least=1, most=2):
        return self.sample(list(choices), self.randint(least, min(most, len(choices))))

    def maybe(self, probability, **fields):
        """The fields, or none. A value that is callable is called only if it is needed."""
        if not self.chance(probability):
            return {}
        return {name: value() if callable(value) else value for name, value in fields.items()}
