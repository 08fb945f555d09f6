import numpy as np

from stumpwise.runtime.elementary import exp, log, log1p
from stumpwise.runtime.jit import kernel


@kernel
def _apply(x, out):
    for k in range(x.shape[1]):
        out[0, k], out[1, k], out[2, k] = exp(x[0, k]), log(x[1, k]), log1p(x[2, k])


def test_they_agree_with_numpy():
    powers = np.concatenate([np.linspace(-700, 700, 20_001), np.linspace(-1, 1, 20_001)])
    x = np.array([powers, np.exp(powers), np.exp(powers)])
    out = np.empty_like(x)
    _apply(x, out)
    np.testing.assert_allclose(out, [np.exp(x[0]), np.log(x[1]), np.log1p(x[2])], rtol=7e-16)
