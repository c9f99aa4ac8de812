"""Which attributes of a `LexiconModel` are saved, and in what form. `serialization` writes the container."""

from __future__ import annotations

from dataclasses import asdict
from typing import TYPE_CHECKING, Any

from gensim.utils import SaveLoad

from gensim_lexicon.io.archive import State
from gensim_lexicon.lexicon import normalize_selection_settings
from gensim_lexicon.models.auto_enrichment import is_enrichment_stale, list_enrichment_dependencies
from gensim_lexicon.models.enrichment import Enrichment
from gensim_lexicon.training.schedule import Schedule

if TYPE_CHECKING:
    from gensim_lexicon.models.base import LexiconModel


# Attributes that are saved in the state after conversion to builtins and arrays.
CONVERTED_FIELDS = ("_lexicon", "threshold", "relations", "training_schedule", "_enrichment")
# Attributes of one process. gensim's FastText keeps its callbacks, whose classes a reader may lack.
PROCESS_FIELDS = ("_process_state", "_training_lock", "checkpoint", "progress", "callbacks")


def export_fields(model: LexiconModel) -> tuple[dict[str, Any], State]:
    schedule, enrichment = model.training_schedule, model._enrichment
    state = {name: getattr(model, name) for name in model._state_fields}
    state["threshold"], state["relations"] = normalize_selection_settings(model.threshold, model.relations)
    state["schedule"] = None if schedule is None else asdict(schedule)
    if enrichment:
        state |= enrichment.to_state()
        state["tokens_left"] = 0 if is_enrichment_stale(model, enrichment) else enrichment.remaining_tokens
    # All other attributes are gensim's, a subclass's or the user's, and are saved as gensim saves them.
    own_names = {*model._state_fields, *CONVERTED_FIELDS, *PROCESS_FIELDS}
    if model._initial_vectors is None:
        own_names.add("_initial_vectors")
    return {name: value for name, value in vars(model).items() if name not in own_names}, state


def import_fields(model: LexiconModel, saved: SaveLoad, state: State) -> None:
    model.__dict__.update(vars(saved), loss_history=[])
    if state:
        model.__dict__.update(
            {name: state[name] for name in (*model._state_fields, "threshold", "relations")}
        )
        model.training_schedule = Schedule(**state["schedule"]) if state["schedule"] else None
    if "space" in state:
        model._enrichment = Enrichment.from_state(state, model.wv, getattr(model, "syn1neg", None))
        model._enrichment.dependencies = list_enrichment_dependencies(model)
    model._record_baseline()
