"""Groups of arrays and text as a netCDF-4 file. Large arrays pass a slab at a time, which saves memory."""

import io
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from racefit.models.race import Floats

if TYPE_CHECKING:
    import xarray as xr

NUMBERS_AT_ONCE = 500_000
ROOT = "/"


def slabs(shape: tuple[int, ...]) -> Iterator[tuple[int | slice, ...]]:
    """Indices that cover an array in order. Those of three or more axes, which are the draws, are cut up."""
    if len(shape) < 3:
        yield ()
        return
    step = max(NUMBERS_AT_ONCE // int(np.prod(shape[2:])), 1)
    for chain in range(shape[0]):
        for first in range(0, shape[1], step):
            yield chain, slice(first, first + step)


@dataclass(frozen=True)
class Variable:
    dimensions: tuple[str, ...]
    values: Any
    """An array in memory or in a file. Text has the dtype `object`."""
    divisor: Floats | None = None
    """What the values are divided by on their way out, along the last axes."""

    def __getitem__(self, index: tuple[int | slice, ...]) -> Any:
        values = self.values[index]
        return values if self.divisor is None or (self.divisor == 1).all() else values / self.divisor


@dataclass(frozen=True)
class Group:
    variables: Mapping[str, Variable] = field(default_factory=dict)
    """One that is named as its dimension is a coordinate."""
    attributes: Mapping[str, Any] = field(default_factory=dict)


Groups = Mapping[str, Group]


def checksum(groups: Groups) -> str:
    """Of all attributes and numbers, whatever their order and layout in a file."""
    crc = 0
    for _, group in sorted(groups.items()):
        for name, value in sorted(group.attributes.items()):
            crc = zlib.crc32(f"{name}={value}".encode(errors="replace"), crc)
        for name, variable in sorted(group.variables.items()):
            crc = zlib.crc32(f"{name}{variable.values.shape}".encode(errors="replace"), crc)
            for index in slabs(variable.values.shape) if variable.values.dtype != object else ():
                crc = zlib.crc32(np.ascontiguousarray(variable[index]).data, crc)
    return f"{crc:08x}"


def as_tree(groups: Groups) -> "xr.DataTree":
    import xarray as xr

    def dataset(group: Group) -> xr.Dataset:
        variables = {name: (variable.dimensions, variable[()]) for name, variable in group.variables.items()}
        return xr.Dataset(variables, attrs=group.attributes)

    return xr.DataTree.from_dict({name: dataset(group) for name, group in groups.items()})


def _write_group(target: Any, group: Group) -> None:
    from h5py import string_dtype

    for name, value in group.attributes.items():
        # Text of variable length lives in a heap without checksums, where damage can hang HDF5's reader.
        text = value.encode() if isinstance(value, str) else None
        target.attrs[name] = np.array(text, string_dtype(length=len(text))) if text else value
    variables = group.variables.values()
    target.dimensions = {name: size for v in variables for name, size in zip(v.dimensions, v.values.shape, strict=True)}
    for name, variable in group.variables.items():
        kind = variable.values.dtype.kind
        dtype = {"O": string_dtype(), "b": np.int8}.get(kind, variable.values.dtype)
        stored = target.create_variable(name, variable.dimensions, dtype)
        if kind == "b":
            # netCDF has no booleans. This is xarray's way to mark them.
            stored.attrs["dtype"] = "bool"
        for index in slabs(variable.values.shape) if variable.values.size else ():
            stored[index or ...] = variable[index].astype(dtype, copy=False)


def write_groups(groups: Groups, path: Path) -> None:
    import h5netcdf

    # HDF5 can crash the process after a failed write, so it never meets the disk.
    image = io.BytesIO()
    with h5netcdf.File(image, "w") as file:
        for name, group in groups.items():
            _write_group(file if name == ROOT else file.create_group(name), group)
    path.write_bytes(image.getbuffer())


def _stored_group(source: Any) -> Group:
    # HDF5 holds a netCDF dimension that has no coordinate as an empty array with this name.
    arrays = {
        name: Variable((), array)
        for name, array in source.items()
        if hasattr(array, "shape") and not bytes(array.attrs.get("NAME", b"")).startswith(b"This is a netCDF dimension")
    }
    values = {name: np.asarray(source.attrs[name]) for name in source.attrs if not name.startswith("_")}
    single = {name: value.item() for name, value in values.items() if value.size == 1}
    return Group(
        arrays, {name: value.decode() if isinstance(value, bytes) else value for name, value in single.items()}
    )


@contextmanager
def stored_groups(stream: io.BufferedReader, names: tuple[str, ...]) -> Iterator[dict[str, Group]]:
    """Those of `names` that a file has, with their arrays still unread."""
    import h5py

    with h5py.File(stream) as file:
        yield {name: _stored_group(file[name]) for name in names if name in file}
