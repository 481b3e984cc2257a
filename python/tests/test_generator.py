import pytest
from summing_decoder import summing_decoder

import wgops


def test_it_streams_stops_and_keeps_its_tokens():
    generator = wgops.Generator(summing_decoder(), capacity=12, chunk=2)
    assert list(generator.generate([1, 2, 3], max_tokens=3)) == [7, 14, 28]
    assert list(generator.generate([1], end_tokens=[28])) == [7, 14]
    assert generator.tokens == [1, 2, 3, 7, 14, 28, 1, 7, 14, 28]
    with pytest.raises(ValueError, match="capacity of 12"):
        list(generator.generate())
    generator.truncate(2)
    assert generator.logits().argmax() == 4
    with pytest.raises(ValueError, match="token 50 is not in the vocabulary"):
        generator.append([50])


def test_a_seed_repeats():
    generator = wgops.Generator(summing_decoder())

    def sampled(seed):
        generator.truncate()
        return list(generator.generate([1], max_tokens=12, temperature=9, top_k=20, seed=seed))

    assert sampled(1) == sampled(1) != sampled(2)
