import numpy as np


class ToyTextModel:
    """The words of a group share a direction, and each other word has its own."""

    groups = ("dog puppy", "paris london tokyo rome kerala", "brand company stridex")

    def __init__(self, *groups):
        self.groups = (*self.groups, *groups)

    def words(self):
        return [*" ".join(self.groups).split(), "woofco", *(f"filler{n}" for n in range(50))]

    def embed(self, texts):
        vectors = [sum(map(self._direction, text.split() or [""])) for text in texts]
        return np.array([vector / np.linalg.norm(vector) for vector in vectors], np.float32)

    sketch = embed

    def _direction(self, word):
        meaning = next((group for group in self.groups if word in group.split()), word)
        return np.random.default_rng(list(meaning.encode())).normal(size=512)
