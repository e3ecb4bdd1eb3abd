"""Files in the formats of torch.save, written without PyTorch. tests/peers holds them against torch.load."""

import io
import pickle
import struct
import zipfile
from collections import OrderedDict
from dataclasses import dataclass

import numpy as np
from support.containers import zip_bytes

MAGIC_NUMBER = 0x1950A86A20F9469CFC6C
STORAGE_TYPES = {"float32": "Float", "float16": "Half", "float64": "Double", "int64": "Long", "int8": "Char"}


@dataclass(frozen=True)
class Global:
    """A class or function that need not be installed."""

    module: str
    name: str

    def __call__(self):
        """Only pickle's check that it could be called needs this."""
        raise NotImplementedError


@dataclass
class Call:
    function: Global
    arguments: tuple = ()

    def __reduce__(self):
        return self.function, self.arguments


@dataclass(eq=False)
class Storage:
    values: np.ndarray
    claimed_size: int | None = None


@dataclass
class View:
    storage: Storage
    offset: int
    shape: tuple
    strides: tuple

    @staticmethod
    def of(array):
        """With the array's own order of axes in memory."""
        array = np.array(array, order="K")
        strides = tuple(stride // array.itemsize for stride in array.strides)
        return View(Storage(array.ravel("K")), 0, array.shape, strides)

    def __reduce__(self):
        arguments = (self.storage, self.offset, self.shape, self.strides, False, OrderedDict())
        return Global("torch._utils", "_rebuild_tensor_v2"), arguments


def state_dict(weights, prefix=""):
    return OrderedDict((prefix + name, View.of(value)) for name, value in weights.items())


class Pickler(pickle._Pickler):
    """Python's own, which unlike the compiled one lets `save` be replaced."""

    def __init__(self, stream, protocol, extra_fields):
        super().__init__(stream, protocol)
        self.extra_fields, self.keys = extra_fields, {}

    def save(self, value, save_persistent_id=True):
        if isinstance(value, Global):
            self.write(pickle.GLOBAL + f"{value.module}\n{value.name}\n".encode())
        else:
            super().save(value, save_persistent_id)

    def persistent_id(self, value):
        if not isinstance(value, Storage):
            return None
        key = self.keys.setdefault(value, str(len(self.keys)))
        kind = Global("torch", STORAGE_TYPES[value.values.dtype.name] + "Storage")
        return ("storage", kind, key, "cpu", value.claimed_size or value.values.size, *self.extra_fields)


def pickled(saved, protocol=2, extra_fields=()):
    """The pickle, and the arrays that it refers to by their keys."""
    stream = io.BytesIO()
    pickler = Pickler(stream, protocol, extra_fields)
    pickler.dump(saved)
    return stream.getvalue(), {key: storage.values for storage, key in pickler.keys.items()}


def torch_zip(saved, protocol=2, changes=None):
    """`changes` replaces entries, or with None removes them."""
    contents, arrays = pickled(saved, protocol)
    files = {"data.pkl": contents, "byteorder": b"little", "version": b"3\n"}
    files |= {f"data/{key}": array.tobytes() for key, array in arrays.items()} | (changes or {})
    return zip_bytes(
        {f"m/{name}": data for name, data in files.items() if data is not None}, zipfile.ZIP_STORED
    )


def torch_plain(saved, protocol=2):
    contents, arrays = pickled(saved, protocol, extra_fields=(None,))
    head = [pickle.dumps(part, protocol) for part in (MAGIC_NUMBER, 1001, {"little_endian": True})]
    values = [struct.pack("<q", array.size) + array.tobytes() for array in arrays.values()]
    return b"".join([*head, contents, pickle.dumps(list(arrays), protocol), *values])
