"""A float64 NumPy implementation of the word2vec kernel, which draws the same random numbers."""

from collections import Counter, deque
from dataclasses import dataclass
from itertools import islice

import numpy as np
from scipy.special import expit

GOLDEN_GAMMA = 0x9E3779B97F4A7C15
QUEUE_SIZE = 512
MAX_MARGIN = 12
TOP_NODE_INTERVAL = 4
MEAN_HORIZON = 128


def iter_splitmix64(state):
    while True:
        state = (state + GOLDEN_GAMMA) % 2**64
        bits = (state ^ state >> 30) * 0xBF58476D1CE4E5B9 % 2**64
        bits = (bits ^ bits >> 27) * 0x94D049BB133111EB % 2**64
        yield bits ^ bits >> 31


def iter_linear_congruential(state):
    while True:
        state = (state * 6364136223846793005 + 1) % 2**64
        yield state >> 32


@dataclass
class Prediction:
    hidden: np.ndarray  # in skip-gram, a view of the input vector
    gain: float
    targets: list
    excluded_negatives: set


@dataclass
class Term:
    """One logistic loss of a prediction. A frozen `output` is a read-only view."""

    output: np.ndarray
    label: int
    weight: float = 1
    gradient: float = 0


class ReferenceSubwords:
    """The vocabulary rows and n-gram rows of a FastText model, with no grouping of n-grams."""

    def __init__(self, model):
        wv, word_share = model.wv, model.word_share
        self.rows = np.concatenate([wv.vectors_vocab, wv.vectors_ngrams]).astype(np.float64)
        self.row_indices = [
            [word, *(len(wv) + int(bucket) for bucket in buckets)]
            for word, buckets in enumerate(wv.buckets_word)
        ]
        lock_factors = np.concatenate([wv.vectors_vocab_lockf, wv.vectors_ngrams_lockf])
        self.gains = [lock_factors[indices] for indices in self.row_indices]
        for gains in self.gains:
            if word_share is not None and (ngram_count := len(gains) - 1):
                gains *= len(gains) * np.array([word_share] + [(1 - word_share) / ngram_count] * ngram_count)

    def compose_vectors(self):
        return np.array([self.rows[indices].mean(axis=0) for indices in self.row_indices])

    def apply_deltas(self, deltas):
        for indices, gains, delta in zip(self.row_indices, self.gains, deltas, strict=True):
            for index, gain in zip(indices, gains, strict=True):
                self.rows[index] += gain and gain / gains.mean() * delta


class ReferenceKernel:
    def __init__(self, inputs, config, seed, subwords=None):
        self.inputs, self.config, self.subwords = inputs, config, subwords
        self.rng = iter_splitmix64(seed)
        self.vectors, self.word_outputs, self.node_outputs = (
            None if matrix is None else matrix.astype(np.float64)
            for matrix in (inputs.vectors, inputs.word_outputs, inputs.node_outputs)
        )
        self.lock_factors = np.ones(len(self.vectors)) if inputs.lock_factors is None else inputs.lock_factors
        if subwords:
            self.vectors = subwords.compose_vectors()
            self.lock_factors = np.array([gains.mean() for gains in subwords.gains])
        self.cached_words, self.last_flush = set(), 0
        self.loss, self.prediction_count = 0.0, 0

    def train(self, sentences, alpha, end_alpha):
        inputs, config = self.inputs, self.config
        draws = iter_linear_congruential(next(self.rng))
        sentences = [[w for w in words if next(draws) <= inputs.keep_thresholds[w]] for words in sentences]
        sentences = [words for words in sentences if len(words) > 1]
        self.words = [word for words in sentences for word in words]
        self.sentence_indices = [index for index, words in enumerate(sentences) for _ in words]
        self.negative_stream = self.iter_negatives(next(self.rng))
        self.negatives = deque(islice(self.negative_stream, max(inputs.negative, config.scored_negatives)))
        self.mean_negative, self.minibatch_count = 0, 0
        self.recent_bigrams = {}
        for start in range(0, len(self.words), config.block_size):
            self.alpha = alpha + (end_alpha - alpha) * start / len(self.words)
            block = range(start, min(start + config.block_size, len(self.words)))
            self.radii = dict(zip(block, self.draw_radii(len(block)), strict=True))
            self.sequential = self.measure_repeated_bigrams(block) > config.max_repeat_fraction
            self.minibatch_size = 1 if self.sequential else config.minibatch
            bags = self.draw_bags(block)
            (self.train_skip_gram if inputs.skip_gram else self.train_cbow)(block, bags)
            if self.subwords:
                self.update_cache(block.stop, bags)

    def draw_integer(self, stop):
        return (next(self.rng) >> 32) * stop >> 32

    def draw_radii(self, count):
        """Return the left and right radius of each window."""
        window = self.inputs.window
        if not self.inputs.shrink_windows:
            return [(window, window)] * count
        if self.inputs.skip_gram:
            return [(left := 1 + self.draw_integer(window), window + 1 - left) for _ in range(count)]
        first_phase = self.draw_integer(2 * window)
        phases = ((first_phase + index) % (2 * window) for index in range(count))
        return [(min(phase + 1, 2 * window - phase),) * 2 for phase in phases]

    def iter_negatives(self, seed):
        for bits in iter_splitmix64(seed):
            word, uniform = divmod((bits >> 32) * len(self.vectors), 2**32)
            threshold, alias = self.inputs.negative_table[word]
            yield word if uniform < threshold else int(alias)

    def measure_repeated_bigrams(self, block):
        repeat_count = 0
        for position in range(max(block.start, 1), block.stop):
            bigram = self.words[position - 1], self.words[position]
            slot = (bigram[0] << 32 | bigram[1] + 1) * GOLDEN_GAMMA % 2**64 >> 54
            repeat_count += self.recent_bigrams.get(slot) == bigram
            self.recent_bigrams[slot] = bigram
        return repeat_count / len(block)

    def get_window(self, center, radius=None):
        """Return the positions of a window, including its center."""
        left, right = (radius, radius) if radius else self.radii[center]
        positions = range(max(center - left, 0), min(center + right + 1, len(self.words)))
        return [p for p in positions if self.sentence_indices[p] == self.sentence_indices[center]]

    def get_paraphrases(self, position):
        """Return (paraphrase, injection probability) pairs."""
        table, word = self.inputs.paraphrases, self.words[position]
        pairs = range(table.starts[word], table.starts[word + 1]) if table.max_length else []
        return [(int(table.words[pair]), table.probabilities[pair]) for pair in pairs]

    def draw_bags(self, block):
        """Map each position in the block's span to its word, followed by its injected paraphrases."""
        first, last = (self.get_window(center, self.inputs.window) for center in (block[0], block[-1]))
        bags = {position: [self.words[position]] for position in range(first[0], last[-1] + 1)}
        for position, bag in bags.items():
            bag += [
                word for word, p in self.get_paraphrases(position) if self.draw_integer(2**24) < p * 2**24
            ]
        return bags

    def update_cache(self, position, bags):
        """Add the block's words to the subword cache, and flush it when the kernel would."""
        self.cached_words.update(*bags.values())
        pending_count = max(position - self.last_flush, len(self.cached_words))
        if pending_count >= self.config.flush_interval or position == len(self.words):
            self.subwords.apply_deltas(self.vectors - self.subwords.compose_vectors())
            self.vectors, self.cached_words, self.last_flush = (
                self.subwords.compose_vectors(),
                set(),
                position,
            )

    def make_prediction(self, hidden, gain, center, targets):
        paraphrases = {word for p in self.get_window(center) for word, _ in self.get_paraphrases(p)}
        return Prediction(hidden, gain, [self.words[position] for position in targets], paraphrases)

    def train_cbow(self, block, bags):
        contexts = [[bags[p] for p in self.get_window(center) if p != center] for center in block]
        predictions = [
            self.make_prediction(*self.compute_hidden_vector(context), center, [center])
            for center, context in zip(block, contexts, strict=True)
        ]
        self.train_queue(predictions)
        self.update_input_vectors(
            [[word for bag in context for word in bag] for context in contexts], predictions
        )

    def compute_hidden_vector(self, bags):
        """Return the vector, and the gain of its error."""
        if self.inputs.paraphrases.average:
            terms = [self.vectors[bag].mean(axis=0) for bag in bags]
        else:
            terms = [self.vectors[word] for bag in bags for word in bag]
        return (
            (np.mean(terms, axis=0), 1) if self.inputs.cbow_mean else (np.sum(terms, axis=0), 1 / len(terms))
        )

    def update_input_vectors(self, contexts, predictions):
        error_counts = Counter(word for words in contexts for word in words)
        max_error_count = max(self.config.max_word_step / self.alpha, 2 * self.inputs.window)
        for words, prediction in zip(contexts, predictions, strict=True):
            for word in words:
                damping = min(1, max_error_count / error_counts[word])
                self.vectors[word] += self.lock_factors[word] * damping * prediction.hidden

    def train_skip_gram(self, block, bags):
        is_grouped = self.config.grouped_targets > 1 and not self.sequential
        predictions = [
            self.make_prediction(self.vectors[word], self.lock_factors[word], center, targets)
            for center in block
            for position, targets in (self.predict_context if is_grouped else self.predict_center)(center)
            for word in bags[position]
        ]
        for start in range(0, len(predictions) + 1, QUEUE_SIZE):
            self.train_queue(predictions[start : start + QUEUE_SIZE])

    def predict_center(self, center):
        return [(position, [center]) for position in self.get_window(center) if position != center]

    def predict_context(self, center):
        targets = [position for position in self.get_window(center) if position != center]
        group_count = -(-len(targets) // self.config.grouped_targets)
        return [(center, group[::-1]) for group in np.array_split(targets[::-1], group_count)[::-1]]

    def train_queue(self, predictions):
        config, size = self.config, self.minibatch_size
        step_count = -(-len(predictions) // size)
        fresh_count = self.inputs.negative if self.sequential else config.fresh_negatives
        jump = -(-step_count // 5) if size > 1 and fresh_count < config.scored_negatives else 1
        self.sampler_offset = next(self.rng)
        for step in sorted(range(step_count), key=lambda step: step % jump):
            self.train_minibatch(predictions[step::step_count])
            for _ in range(fresh_count):
                self.negatives.popleft()
                self.negatives.append(next(self.negative_stream))

    def train_minibatch(self, minibatch):
        """Score all the predictions, and then update them in order."""
        targets = [self.gather_path(p) + self.gather_targets(p) for p in minibatch]
        negatives = [self.gather_negatives(p) for p in minibatch]
        for prediction, terms in zip(minibatch * 2, targets + negatives, strict=True):
            self.compute_gradients(prediction, terms)
        is_grouped = self.config.grouped_targets > 1 and self.minibatch_size > 1
        control = self.update_control_variate(targets, negatives[0]) if is_grouped else 0
        updates = [a + self.select_negatives(b) for a, b in zip(targets, negatives, strict=True)]
        is_fused = self.alpha < self.config.max_fused_alpha
        has_two_passes = self.minibatch_size > 1 and self.inputs.negative and not is_fused
        errors = [self.compute_error(terms) if has_two_passes else None for terms in updates]
        for prediction, terms, error in zip(minibatch, updates, errors, strict=True):
            self.apply_update(prediction, terms, error, control * len(prediction.targets))

    def compute_error(self, terms):
        return sum(self.alpha * term.gradient * term.output for term in terms)

    def gather_path(self, prediction):
        self.prediction_count += len(prediction.targets)
        paths, target, terms = self.inputs.paths, prediction.targets[0], []
        for step in paths.steps[paths.starts[target] : paths.starts[target + 1]] if paths.max_length else ():
            node, code_bit = divmod(int(step), 2)
            output = self.node_outputs[node].view()
            is_top_node = node >= len(self.vectors) - self.config.top_nodes
            output.flags.writeable = not (is_top_node and self.prediction_count % TOP_NODE_INTERVAL)
            terms.append(Term(output, 1 - code_bit))
        return terms

    def gather_targets(self, prediction):
        return [Term(self.word_outputs[word], 1) for word in prediction.targets if self.inputs.negative]

    def gather_negatives(self, prediction):
        count = self.config.scored_negatives if self.minibatch_size > 1 else self.inputs.negative
        terms = []
        for word in islice(self.negatives, count):
            pair_count = sum(
                word not in {target, *prediction.excluded_negatives} for target in prediction.targets
            )
            terms.append(Term(self.word_outputs[word], 0, pair_count * self.inputs.negative / count))
        return terms

    def compute_gradients(self, prediction, terms):
        """Record the loss, and set each term's gradient to the log-likelihood's derivative in its score."""
        for term in terms:
            sign = 1 - 2 * term.label
            margin = sign * term.output @ prediction.hidden
            self.loss += term.weight * np.logaddexp(0, margin)
            term.gradient = -sign * min(term.weight * expit(margin), 1) * (margin < MAX_MARGIN)

    def update_control_variate(self, targets, negatives):
        """Return what each target adds to the error of its prediction."""
        gradient = (
            np.mean([term.gradient for terms in targets for term in terms]) if self.minibatch_count else 0
        )
        self.minibatch_count += 1
        deviation = np.mean([term.output for term in negatives], axis=0) - self.mean_negative
        self.mean_negative += deviation / min(self.minibatch_count, MEAN_HORIZON)
        return self.alpha * gradient * deviation

    def select_negatives(self, terms):
        self.sampler_offset = (self.sampler_offset + GOLDEN_GAMMA) % 2**64
        total, threshold, kept = self.sampler_offset / 2**64, max(self.config.min_gradient, 1e-20), []
        for term in terms:
            total += min(-term.gradient / threshold, 1)
            if total >= len(kept) + 1:
                kept.append(Term(term.output, 0, gradient=min(term.gradient, -threshold)))
        return kept

    def apply_update(self, prediction, terms, error, control):
        """The error overwrites a CBOW hidden vector, and is added to a skip-gram's.

        If `error` is None, it is summed as the terms are applied.
        """
        running_error = 0
        for term in terms:
            running_error = running_error + self.compute_error([term])
            if term.output.flags.writeable:
                term.output += self.alpha * term.gradient * prediction.hidden
        prediction.hidden *= self.inputs.skip_gram
        prediction.hidden += prediction.gain * (control + (running_error if error is None else error))
