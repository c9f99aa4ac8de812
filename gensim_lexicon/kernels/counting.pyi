import numpy as np

def find_positions(tokens: np.ndarray, starts: np.ndarray, positions: np.ndarray) -> None: ...
def count_cooccurrence_rows(
    tokens: np.ndarray,
    starts: np.ndarray,
    positions: np.ndarray,
    weights: np.ndarray,
    word_count: int,
    max_cells: int,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]: ...
def count_tile_cells(indptr: np.ndarray, indices: np.ndarray, group_count: int) -> np.ndarray: ...
def fill_tiles(
    indptr: np.ndarray,
    indices: np.ndarray,
    counts: np.ndarray,
    paraphrase_starts: np.ndarray,
    paraphrases: np.ndarray,
    group: int,
    cursors: np.ndarray,
    cells: np.ndarray,
    x_max: float,
    power: float,
) -> int: ...
