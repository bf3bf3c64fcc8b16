import numpy as np
import pytest

from cortex.inference import nearest_codes


@pytest.mark.parametrize(("count", "most"), [(0, 5), (3, 5), (1000, 1), (1000, 2), (1000, 400)])
def test_the_scan_finds_what_counting_every_bit_finds(count, most):
    codes = np.random.default_rng(count + most).integers(256, size=(count + 1, 32), dtype=np.uint8)
    code, codes = codes[0], codes[1:]
    codes[:1] = ~code
    distances = np.bitwise_count(codes ^ code).sum(axis=1)
    places = nearest_codes(codes, code, most)
    assert len(set(places)) == len(places) and distances[places].tolist() == sorted(distances)[:most]
