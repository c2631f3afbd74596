"""An index as bytes for the database, and back. Loading a saved index is far quicker than building one."""

import json
import zlib
from collections.abc import Iterator, Mapping

import numpy as np

from sidecar.search.arrays import Array
from sidecar.search.index import Identity, Index
from sidecar.store.queries import saved_indexes
from sidecar.store.queries.memories import Memories
from sidecar.store.queries.projects import Project
from sidecar.store.queries.saved_indexes import Saved
from sidecar.telemetry import log

# Raise this when the index's arrays change their meaning. Copies are then ignored, and made again.
_LAYOUT = 1
_PART_BYTES = 2**20
# The index of a project that stores less is built in a moment.
SLOW_FROM_BYTES = 200_000


def _bytes_of(array: Array) -> Array:
    return array.reshape(-1).view(np.uint8)


def parts(arrays: Mapping[str, Array]) -> Iterator[bytes]:
    for data in map(_bytes_of, arrays.values()):
        yield from (data[start : start + _PART_BYTES].tobytes() for start in range(0, len(data), _PART_BYTES))


def header(identity: Identity, project: Project, arrays: Mapping[str, Array], checksum: int) -> str:
    shapes = {name: [array.dtype.str, array.shape] for name, array in arrays.items()}
    return json.dumps({"for": [_LAYOUT, *identity, project.erasures], "arrays": shapes, "checksum": checksum})


def fits(saved: Saved, identity: Identity, project: Project) -> bool:
    """Without a model, as while one is still loading, any model's copy will do."""
    try:
        layout, project_id, epoch, model, erasures = json.loads(saved.header)["for"]
    except (ValueError, LookupError, TypeError):
        return False
    made_for = layout, Identity(project_id, epoch, identity.model and model), erasures
    return made_for == (_LAYOUT, identity, project.erasures) and saved.change <= project.change


def load(memories: Memories, identity: Identity, dimensions: int) -> Index | None:
    """None if there is no copy that fits. Raises ValueError if it is damaged."""
    project = memories.project
    if not (saved := saved_indexes.find(memories.tx, project.id)) or not fits(saved, identity, project):
        return None
    try:
        described = json.loads(saved.header)
        arrays = {name: np.empty(shape, dtype) for name, (dtype, shape) in described["arrays"].items()}
        stored, checksum = saved_indexes.parts(memories.tx, project.id, saved.edition), 0
        for data in map(_bytes_of, arrays.values()):
            for start in range(0, len(data), _PART_BYTES):
                data[start : start + _PART_BYTES] = np.frombuffer(part := next(stored, b""), np.uint8)
                checksum = zlib.crc32(part, checksum)
        if checksum != described["checksum"]:
            raise ValueError("its checksum is wrong")
        return Index.from_arrays(identity, dimensions, arrays, saved.change, project.erasures)
    except (ValueError, LookupError, TypeError, MemoryError) as error:
        log.warning("saved_index_damaged", project_id=project.id, effect="it is built and saved again")
        raise ValueError("the saved index is damaged") from error
