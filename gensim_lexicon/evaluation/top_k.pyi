import numpy as np

def update_top_k(
    block: np.ndarray, first_column: int, top_values: np.ndarray, top_columns: np.ndarray
) -> None: ...
