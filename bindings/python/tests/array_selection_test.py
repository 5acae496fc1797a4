"""keel.array against NumPy: indexing by arrays, rearranging, scans, sorts and random numbers."""

import keel
import keel.array as ka
import numpy as np
import pytest
from comparing import SHAPES, SPECIAL, check, compare, sample, whole_numbers

pytestmark = pytest.mark.usefixtures("default_device")

CUBE = whole_numbers((4, 5, 7))
ROWS, NONE = np.array([[3, -1], [0, 2]]), np.zeros(0, int)
KEYS = [
    (ROWS,),
    (NONE,),
    ([1, 0, 3],),
    (slice(None), ROWS),
    (..., ROWS),
    (ROWS, np.array([4, 1])),
    (ROWS, slice(1, None, 2), np.array([6, 0])),
    (1, slice(None), ROWS),
    (slice(None), 1, ROWS),
    (None, slice(None, None, -1), ROWS, None),
    (slice(None), ROWS, ..., np.array([[1], [2]])),
    (CUBE > 3,),
    (CUBE > 99,),
    (CUBE[:, :, 0] > 0,),
    (slice(1, 3), CUBE[0] < 0),
    (np.array([True, False, True, False]), 2, np.array([5, 6])),
    (True,),
    (..., False, 1),
]


def on_device(key):
    return tuple(ka.asarray(it) if isinstance(it, np.ndarray) else it for it in key)


def test_arrays_and_masks_select_as_in_numpy():
    for key in KEYS:
        for given in key, on_device(key):
            check(ka.asarray(CUBE)[given], CUBE[key])


def test_arrays_and_masks_are_assigned_to_as_in_numpy():
    for key in KEYS:
        for value in 9, CUBE[key] * 2 + 1:  # An index that is repeated gets one value.
            wanted, got = CUBE.copy(), ka.asarray(CUBE)
            wanted[key] = got[on_device(key)] = value
            check(got, wanted)


def test_a_selection_is_read_before_it_is_written():
    def reverse(xp, x, order):
        x[order] = x
        return x

    compare(reverse, whole_numbers(3000), np.arange(3000)[::-1])


def test_an_index_on_the_device_is_checked_and_touches_nothing_else():
    whole = ka.zeros(9, "f4")
    for index in 3, -4, 2**62:
        with pytest.raises(IndexError, match=f"index {index} is out of bounds for axis 0"):
            whole[3:6][ka.asarray([index])] = 1
    with pytest.raises(IndexError, match="index 0 is out of bounds for axis 0 with size 0"):
        ka.zeros(0, "f4")[ka.asarray([0])]
    check(whole, np.zeros(9, "f4"))


def test_a_capture_takes_indices_masks_sorts_and_random_numbers():
    x, index = ka.asarray(whole_numbers(50)), ka.asarray([1, 99])
    with ka.queue().capture() as graph:
        x[x > 3] = 0
        picked, noise = ka.sort(x)[index], ka.random.default_rng(1).random(3, "f4")
        with pytest.raises(keel.UnsupportedError, match="depends on an array's values"):
            x[x > 3]
    draws = []
    for host in whole_numbers(50, 1), whole_numbers(50, 2):
        x[...] = host
        ka.queue().replay(graph)
        assert picked.tolist() == [np.sort(np.where(host > 3, 0, host))[1], 0]
        draws.append(noise.tolist())
    assert draws[0] != draws[1]


def test_take_and_nonzero():
    compare(lambda xp, x, at: (xp.take(x, at), xp.take(x, at, axis=-1)), CUBE, ROWS)
    compare(lambda xp, x: xp.take(x, [-9, 11], axis=1, mode="wrap"), CUBE)
    compare(lambda xp, x: xp.take(x, [-9, 11], axis=1, mode="clip"), CUBE)
    compare(lambda xp, x, at: xp.take_along_axis(x, at, axis=1), CUBE, np.argsort(CUBE, 1)[:, :2])
    for shape in SHAPES[1:]:
        compare(lambda xp, x: xp.nonzero(x), sample(shape) > 0)
    compare(lambda xp, x: xp.count_nonzero(x, axis=(0, 2)), CUBE > 0)


REARRANGEMENTS = [
    lambda xp, x: xp.moveaxis(x, (0, -1), (1, 0)),
    lambda xp, x: (xp.swapaxes(x, 0, -2), xp.permute_dims(x, (1, 2, 0)), x.mT),
    lambda xp, x: xp.squeeze(xp.expand_dims(x, (0, -1)), axis=0),
    lambda xp, x: (xp.flip(x), xp.flip(x, axis=1)),
    lambda xp, x: (xp.roll(x, 5), xp.roll(x, (1, -9), axis=(0, 2))),
    lambda xp, x: (xp.stack([x, x], axis=-2), xp.vstack([x, x]), xp.hstack([x, x])),
    lambda xp, x: (*xp.unstack(x, axis=2), *xp.split(x, [1, 3], axis=1)),
    lambda xp, x: (xp.tile(x, (2, 1)), xp.tile(x[:, :, 0], (2, 0, 1))),
    lambda xp, x: (xp.repeat(x, 2), xp.repeat(x, xp.arange(x.shape[1]), axis=1)),
    lambda xp, x: (xp.tril(x), xp.triu(x, k=2), xp.tril(x, k=-99), xp.diagonal(x, 1, 2, 0)),
    lambda xp, x: (xp.diff(x, n=2), xp.diff(x, axis=1, prepend=x, append=np.float32(1))),
    lambda xp, x: xp.meshgrid(x[0, :, 0], x[:, :, 1].ravel(), x[1, :1, 1]),
    lambda xp, x: xp.broadcast_arrays(x, x[:1, :, :1]),
    lambda xp, x: (xp.tensordot(x, x, axes=([2, 1], [2, 1])), xp.vecdot(x, x[:1], axis=-2)),
    lambda xp, x: (xp.dot(x, x.mT), xp.outer(x[0], x[1])),
]


def test_rearrangements():
    for function in REARRANGEMENTS:
        for host in CUBE, CUBE[:, :0]:
            compare(function, host)


def test_a_difference_of_order_zero_adds_no_ends():
    compare(lambda xp, x: xp.diff(x, 0, prepend=x[:1], append=x[:2]), sample(7))


def test_running_sums():
    for shape in [*SHAPES, (2, 2100), (2100, 3)]:
        for axis in None, *range(len(shape)):
            compare(lambda xp, x: xp.cumsum(x, axis), whole_numbers(shape))  # noqa: B023
    compare(lambda xp, x: xp.cumulative_sum(x.T, axis=0, include_initial=True), CUBE)
    compare(lambda xp, x: xp.cumulative_prod(x, axis=1, include_initial=True), sample((3, 9), "i1"))
    count = 100_000  # One after another, these terms would add up to 1.4e-4 too little.
    exact = np.arange(1, count + 1) * float(np.float32(0.1))
    np.testing.assert_allclose(ka.full(count, 0.1, "f4").cumsum().get(), exact, 2e-6)


def test_sorts_are_stable_and_put_nans_last():
    for shape in [*SHAPES[1:], (2, 2100), (1100, 3)]:
        host = np.random.default_rng(0).choice(SPECIAL, shape)
        for axis in None, *range(len(shape)):
            check(ka.argsort(ka.asarray(host), axis), np.argsort(host, axis, stable=True))
    compare(lambda xp, x: xp.sort(x, axis=1), CUBE)
    got = ka.argsort(ka.asarray(CUBE), descending=True)
    check(got, np.argsort(-CUBE, stable=True))


def test_long_rows_sort_as_short_ones_do(device):
    # Sorting by digits needs a GPU and many elements, which would take the simulator too long.
    is_slow = device["type"] == "cpu" or device["driver"] == "hsa"
    rows = 151 if is_slow else 70_001
    host = np.random.default_rng(0).choice(np.r_[SPECIAL, sample(999)], rows * 30)
    check(ka.argsort(ka.asarray(host)), np.argsort(host, stable=True))
    assert ka.sort(ka.asarray(host)).get().tobytes() == np.sort(host, stable=True).tobytes()
    columns = np.random.default_rng(0).integers(0, 2**16, (rows, 30), "u2")
    check(ka.sort(ka.asarray(columns), 0, descending=True), np.sort(columns, 0)[::-1])


def test_searches_and_sets():
    table = np.sort(np.repeat(SPECIAL, 2))
    for side in "left", "right":
        compare(lambda xp, a, v: xp.searchsorted(a, v, side=side), table, SPECIAL)  # noqa: B023
    compare(lambda xp, a, v: xp.searchsorted(a[:0], v), table, SPECIAL)
    compare(lambda xp, x, v: xp.isin(x, v), CUBE, SPECIAL)
    for host in CUBE, CUBE[:0], np.float32([2, np.nan, 2, np.nan]):
        got = ka.unique_all(ka.asarray(host))
        check(got, np.unique(host, True, True, True, equal_nan=False))
        compare(lambda xp, x: xp.unique(x, return_counts=True), host)


def test_random_numbers_have_their_distributions():
    count, generator = 20_000, ka.random.default_rng(5)
    uniform = generator.random(count, "f4").get()
    assert uniform.min() >= 0 and uniform.max() < 1
    # A true sample strays this far from its distribution once in a million times.
    assert np.abs(np.sort(uniform) - np.arange(count) / count).max() < 0.02
    normal = generator.standard_normal(count, "f4").get()
    moments = [np.mean(normal**power) for power in (1, 2, 4)]
    assert moments == pytest.approx([0, 1, 3], abs=0.04, rel=0.12)
    dice = generator.integers(-2, 3, count, endpoint=True).get()
    assert np.bincount(dice + 2) / count == pytest.approx([1 / 6] * 6, abs=0.015)
    with pytest.raises(ValueError, match="0 to 256 is not a range of uint8"):
        generator.integers(257, dtype="u1")


@pytest.mark.parametrize(
    ("low", "high", "dtype"),
    [
        (np.int8(-100), np.int8(100), "f4"),
        (np.array([-30_000], "i2"), np.array([30_000], "i2"), "f4"),
        (np.float16(-60_000), np.float16(60_000), "f4"),
        (-60_000, 60_000, "f2"),
    ],
)
def test_uniform_numbers_span_a_range_that_their_bounds_cannot_hold(low, high, dtype):
    shares = ka.random.default_rng(3).random(50, dtype).get().astype("f8")
    wanted = (low + shares * high - shares * low).astype(dtype)
    for bounds in (low, high), (ka.asarray(low), ka.asarray(high)):
        check(ka.random.default_rng(3).uniform(*bounds, 50, dtype), wanted, 1e-3)


def test_a_seed_repeats_its_numbers_however_they_are_drawn():
    whole = ka.random.default_rng(7).random((3, 4), "f4").get()
    ka.random.seed(7)
    assert [ka.random.rand(4, dtype="f4").tolist() for _ in range(3)] == whole.tolist()
    assert ka.random.default_rng(8).random((3, 4), "f4").tolist() != whole.tolist()
    order = ka.random.permutation(100).tolist()
    assert sorted(order) == [*range(100)] != order
    assert set(ka.random.choice([4, 5], 50).tolist()) == {4, 5}


def test_the_namespace_describes_itself(device):
    x = ka.zeros(1, ka.float32)
    info = x.__array_namespace__().__array_namespace_info__()
    assert x.device == info.default_device() == device and device in info.devices()
    assert [*info.dtypes(kind="complex floating")] == ["complex64", "complex128"]
    assert (ka.finfo(x).eps, ka.result_type(x, 1j)) == (2.0**-23, np.complex64)
    with pytest.raises(ValueError, match="not '1999'"):
        x.__array_namespace__(api_version="1999")
