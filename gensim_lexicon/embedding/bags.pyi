import numpy as np
from scipy import sparse

def multiply(matrix: sparse.csr_array, vectors: np.ndarray) -> np.ndarray: ...
def apply_adagrad(
    vectors: np.ndarray,
    squared_gradients: np.ndarray,
    learning_rates: np.ndarray,
    matrix: sparse.csr_array,
    gradient: np.ndarray,
) -> None: ...
