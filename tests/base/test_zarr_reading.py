import numpy as np
import pytest
import xarray as xr
from numcodecs import Blosc
from zarr.codecs import BloscCodec

from halocline.base.zarr_reading import open_zarr


@pytest.mark.parametrize(
    ("version", "codec", "chunk"), [(2, Blosc(), "a/0.0"), (3, BloscCodec(), "a/c/0/0")]
)
def test_a_chunk_that_lacks_one_byte_is_refused(tmp_path, version, codec, chunk):
    whole = xr.Dataset({"a": (("y", "x"), np.random.default_rng(0).random((30, 40)))})
    options = {"zarr_format": version, "consolidated": False}
    whole.to_zarr(tmp_path, mode="w", encoding={"a": {"compressors": [codec]}}, **options)
    xr.testing.assert_equal(open_zarr(tmp_path, consolidated=False), whole)
    (tmp_path / chunk).write_bytes((tmp_path / chunk).read_bytes()[:-1])
    with pytest.raises(ValueError, match=f"{chunk} is cut short"):
        open_zarr(tmp_path, consolidated=False).load()
