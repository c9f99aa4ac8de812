"""Converts a model to an instance of a gensim class, which loads without this package, and back.

Fields that gensim does not have go in the state: a dict of builtins and arrays in one attribute. Each array
at the top level of the state is saved as a separate attribute, so that gensim can write it to a side file.
"""

from typing import Any, ClassVar

import numpy as np
from gensim.utils import SaveLoad

from gensim_lexicon.io.archive import FileFormat, State
from gensim_lexicon.io.files import FilePath
from gensim_lexicon.lexicon import Lexicon

STATE_ATTRIBUTE = "gensim_lexicon_state"


def _migrate_format_1(state: State) -> State:
    """Format 1 predates enrichment, so its models get enrich=False."""
    return state | {"enrich": False}


def _migrate_format_2(state: State) -> State:
    """Format 3 saves the space of enriched vectors, and whether a run's final steps are done."""
    is_enriched = "trained_rows" in state
    if schedule := state.get("schedule"):
        is_default_on = state["lexicon"] is not None and state.get("injection") == "balanced"
        uses_enrichment = is_default_on if state.get("enrich") is None else state["enrich"]
        is_finalized = schedule["epoch"] >= schedule["epochs"] and (is_enriched or not uses_enrichment)
        state = state | {"schedule": schedule | {"is_finalized": is_finalized}}
    if is_enriched:  # with no space, `Enrichment.from_state` recovers it from the vectors
        origins = np.ones(len(state["trained_rows"]), np.uint8)  # all from the first run
        state = state | {"space": None, "movement": 0, "word_origins": origins}
    return state


# To change the state's fields, append a function that migrates the previous format.
MODEL_FORMAT = FileFormat(migrations=[_migrate_format_1, _migrate_format_2])


class SerializableModel:
    """What a model class provides in order to be saved and loaded."""

    _gensim_class: ClassVar[type]  # the class of the saved object
    lexicon: Any  # a Lexicon or None. It may be a property that converts what is assigned to it.

    @classmethod
    def _get_saved_name(cls) -> str | None:
        """Return the name that identifies this class in a file. With None, it loads any `_gensim_class`."""
        raise NotImplementedError

    def _export_fields(self) -> tuple[dict[str, Any], State]:
        """Return the attributes of the gensim object, and the state apart from the name and the lexicon."""
        raise NotImplementedError

    def _import_fields(self, saved: SaveLoad, state: State) -> None:
        """Invert `_export_fields`, once the lexicon is set. `state` is empty if gensim saved the file."""
        raise NotImplementedError


def convert_to_gensim(model: SerializableModel) -> SaveLoad:
    """Return an instance of the model's gensim class that shares its arrays."""
    attributes, state = model._export_fields()
    if (name := model._get_saved_name()) is not None:
        state["model"] = name
    state["format"] = MODEL_FORMAT.number
    state["lexicon"] = None if model.lexicon is None else model.lexicon.to_state()
    array_keys = [key for key, value in state.items() if isinstance(value, np.ndarray)]
    arrays = {f"{STATE_ATTRIBUTE}.{key}": state.pop(key) for key in array_keys}
    saved: SaveLoad = object.__new__(model._gensim_class)
    vars(saved).update(attributes | arrays | {STATE_ATTRIBUTE: state})
    return saved


def convert_from_gensim[Model: SerializableModel](cls: type[Model], saved: SaveLoad, path: FilePath) -> Model:
    """Return the model that was loaded from `path` as `saved`. It takes ownership of the arrays."""
    if isinstance(saved, cls):  # pickled without conversion
        return saved
    if not can_load(cls, saved):
        raise AttributeError(f"{path} holds a {_read_model_name(saved)}, which {cls.__name__} cannot load")
    model, state = object.__new__(cls), _pop_state(saved, path)
    model.lexicon = Lexicon.from_state(state["lexicon"]) if state.get("lexicon") else None
    model._import_fields(saved, state)
    return model


def can_load(cls: type[SerializableModel], saved: object) -> bool:
    return type(saved) is cls._gensim_class and cls._get_saved_name() in (None, _read_model_name(saved))


def _read_model_name(saved: object) -> str:
    return getattr(saved, STATE_ATTRIBUTE, {}).get("model", type(saved).__name__)


def _pop_state(saved: SaveLoad, path: FilePath) -> State:
    attributes, prefix = vars(saved), f"{STATE_ATTRIBUTE}."
    array_names = [name for name in attributes if name.startswith(prefix)]
    arrays = {name.removeprefix(prefix): attributes.pop(name) for name in array_names}
    if STATE_ATTRIBUTE not in attributes:
        return {}
    return MODEL_FORMAT.upgrade(attributes.pop(STATE_ATTRIBUTE) | arrays, path)
