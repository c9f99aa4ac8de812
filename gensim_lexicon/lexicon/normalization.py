"""Normalizes lexicon terms as the corpus was tokenized, using metadata that is stored on the vectors."""

import re
from collections.abc import Collection, Container, Hashable, Iterable, Iterator
from itertools import chain, compress

import numpy as np
from gensim.models import KeyedVectors

from gensim_lexicon.corpus.chunks import classify_case
from gensim_lexicon.corpus.tokenization import Case, CaseCounts, Tokenization, Tokenizer
from gensim_lexicon.corpus.vocabulary import get_keyed_vectors
from gensim_lexicon.lexicon import Lexicon, LexiconLike, Relation, as_lexicon, select_pairs
from gensim_lexicon.lexicon.pairs import RELATION_CODES
from gensim_lexicon.lexicon.terms import list_unicode_forms, to_phrase_key
from gensim_lexicon.utils.arrays import KeyIndexer

MIN_COMMON_FREQUENCY = 2e-5  # the relative frequency from which a word counts as common
CASED_FRACTION_RANGE = (0.002, 0.7)  # of capitalized tokens; a corpus outside this range is single-case
MIN_TITLE_CASE_TERMS = 20  # needed to decide whether a source reserves title case for proper nouns

# Consonant clusters that no word starts or ends with, as in DNA and COPD, or only consonants, as in TV.
CONSONANT = "[b-df-hj-np-tv-xz]"
UNPRONOUNCEABLE = re.compile(
    rf"^(?!s|.[hjlrvwz]|kn){CONSONANT}{{2}}"
    rf"|(?![hjlrw]|m[bp]|n[cdfg]|s[cmp]|gn|.[hkstz]|(.)\1){CONSONANT}{{2}}$"
    rf"|^{CONSONANT}{{2,}}$"
)
# Units and common abbreviations count as words: MG is myasthenia gravis, and mg is not.
ABBREVIATIONS = re.compile("cc|cf|cm|dl|dr|ft|hr|kb|kg|km|lb|mg|ml|mm|mr|ms|ng|nm|pg|pm|pp|sq|st|vs|wk")


SYNONYM_RELATIONS = (Relation.EQUIVALENCE, Relation.UNLABELLED)
SYNONYM_CODES = [RELATION_CODES[relation] for relation in SYNONYM_RELATIONS]


def get_tokenization(wv: KeyedVectors | None) -> Tokenization | None:
    """Return None unless the vocabulary was built from a `RawText`."""
    if stored := getattr(wv, "tokenization", None):
        return Tokenization(**stored)
    return Tokenization(version=1) if getattr(wv, "from_raw_text", False) else None  # format 1's flag


def set_tokenization(wv: KeyedVectors, tokenization: Tokenization | None) -> None:
    """Store it as a dict, so that the saved vectors load without this package."""
    if tokenization:
        wv.tokenization = tokenization._asdict()
    else:
        vars(wv).pop("tokenization", None)


def get_case_counts(wv: KeyedVectors | None) -> CaseCounts | None:
    stored = getattr(wv, "case_counts", None)
    return CaseCounts(**stored) if stored else None


def add_case_counts(wv: KeyedVectors, case_counts: CaseCounts | None) -> None:
    """Store the counts of a corpus, added to those of any earlier corpus in the vocabulary."""
    if case_counts is None:
        return
    if len(wv) and (previous := get_case_counts(wv)):
        words = KeyIndexer()
        previous_rows, new_rows = words.encode_keys(previous.words), words.encode_keys(case_counts.words)
        counts = np.zeros((len(words), len(Case)), np.int64)
        counts[previous_rows] = previous.counts
        counts[new_rows] += case_counts.counts
        case_counts = CaseCounts(list(words), counts)
    wv.case_counts = case_counts._asdict()


def trim_case_counts(wv: KeyedVectors) -> None:
    """Drop the counts of out-of-vocabulary words."""
    if stored := get_case_counts(wv):
        is_kept = [word in wv.key_to_index for word in stored.words]
        wv.case_counts = CaseCounts(list(compress(stored.words, is_kept)), stored.counts[is_kept])._asdict()


def copy_normalization(source: KeyedVectors, target: KeyedVectors) -> None:
    """Copy the tokenization and case counts to new vectors that have the vocabulary of `source`."""
    set_tokenization(target, get_tokenization(source))
    if stored := get_case_counts(source):
        target.case_counts = stored._asdict()


def resolve_query_key(wv: KeyedVectors, query: str) -> Hashable:
    """Return the key for a term that a user typed. With subwords, every term has one."""
    if query in wv.key_to_index:
        return query
    normalizer = TermNormalizer(wv)
    key = normalizer.find_key(query, wv.key_to_index) or to_phrase_key(normalizer.normalize_term(query))
    if key not in wv:
        raise ValueError(f"{key!r} is not in the vocabulary")
    return key


def iter_terms_by_source(lexicon: Lexicon) -> Iterator[list[Hashable]]:
    """Yield the terms of each source, and then the concept names that are in no pair."""
    for source in range(len(lexicon.sources)):
        pairs = lexicon.columns.take(lexicon.columns.source == source)
        yield [lexicon.words[word] for word in np.union1d(pairs.word, pairs.paraphrase).tolist()]
    yield list(lexicon.names[len(lexicon.words) :])


class TermNormalizer:
    """Normalizes terms with the tokenizer that produced the vocabulary of `wv`.

    `terms_by_source` keeps the sources separate, because each has its own capitalization convention.
    """

    def __init__(self, wv: KeyedVectors | None, terms_by_source: Iterable[Collection[Hashable]] = ()) -> None:
        self._tokenization = get_tokenization(wv)
        self._case_counts = getattr(wv, "case_counts", None)
        self.case_sensitive_terms: set[str] = set()
        self.has_case_evidence = True  # False for a corpus in one case, which cannot tell US from "us"
        if self._tokenization and self._tokenization.version > 1 and (sources := list(terms_by_source)):
            classifier = _CaseClassifier(get_case_counts(wv), self._tokenization.get_tokenizer())
            self.case_sensitive_terms.update(*map(classifier.find_case_sensitive_terms, sources))
            self.has_case_evidence = classifier.is_cased

    def normalize_term(self, term: Hashable) -> Hashable:
        """Join the term's tokens with spaces. A case-sensitive term is unchanged, so it matches no word."""
        if self._tokenization is None or not isinstance(term, str) or term in self.case_sensitive_terms:
            return term
        return " ".join(self._tokenization.get_tokenizer()(term)) or term

    def normalize_lexicon(self, lexicon: Lexicon) -> Lexicon:
        return lexicon.map_words(self.normalize_term) if self._tokenization else lexicon

    def find_key(self, term: Hashable, vocabulary: Container[Hashable]) -> Hashable | None:
        """Return the key in `vocabulary` that matches `term`, or None."""
        normalized = self.normalize_term(term)
        forms = chain(list_unicode_forms(normalized), list_unicode_forms(to_phrase_key(normalized)))
        return next((form for form in forms if form in vocabulary), None)

    def is_valid_for(self, wv: KeyedVectors | None) -> bool:
        """Return whether the metadata of `wv` is unchanged. A vocabulary update can change it."""
        has_same_counts = self._case_counts is getattr(wv, "case_counts", None)
        return has_same_counts and self._tokenization == get_tokenization(wv)


class _CaseClassifier:
    """Finds the terms whose lowercase form is a different word, such as ME (Maine) and He (helium).

    It compares each term's capitalization with the corpus's case counts for that word.
    """

    def __init__(self, case_counts: CaseCounts | None, tokenize: Tokenizer) -> None:
        case_counts = case_counts or CaseCounts([], np.zeros((0, len(Case)), np.int64))
        self._tokenize, self._counts = tokenize, case_counts.counts
        self._word_to_index = {word: index for index, word in enumerate(case_counts.words)}
        self._token_count = int(self._counts.sum())
        min_count, max_count = (fraction * self._token_count for fraction in CASED_FRACTION_RANGE)
        self.is_cased = min_count < self._token_count - self._counts[:, Case.LOWER].sum() < max_count

    def find_case_sensitive_terms(self, terms: Collection[Hashable]) -> set[str]:
        """Return the terms of one source that must not be lowercased."""
        strings = [term for term in terms if isinstance(term, str)]
        words = {
            term: word for term in strings if term != term.lower() and (word := self._to_plain_word(term))
        }
        title_words = [word for term, word in words.items() if term.istitle()]
        is_deliberate = {
            Case.UPPER: sum(map(str.isupper, strings)) < 0.9 * len(strings),  # else the source is uppercase
            Case.TITLE: self._has_proper_noun_titles(strings, title_words),
        }
        cases = {term: Case(classify_case(term)) for term in words if classify_case(term)}
        return {
            term
            for term, case in cases.items()
            if self._is_different_word(words[term], case, is_deliberate[case])
        }

    def _to_plain_word(self, term: str) -> str | None:
        """Return the lowercased term if it could be an ordinary word, unlike IL-2 and iPhone."""
        tokens = self._tokenize(term)
        if len(tokens) != 1 or not (word := tokens[0]).isalpha():
            return None
        if len(word) > 3 and not (term.isupper() or term.istitle()):
            return None
        return word if ABBREVIATIONS.fullmatch(word) or not UNPRONOUNCEABLE.search(word) else None

    def _has_proper_noun_titles(self, terms: list[str], title_words: list[str]) -> bool:
        """Return whether title case marks proper nouns, as in WordNet, or is only a style, as in tables."""
        known = [word for word in title_words if word in self._word_to_index]
        proper_noun_count = sum(self._matches_corpus_case(word, Case.TITLE) for word in known)
        is_mostly_lowercase = sum(term[:1].islower() for term in terms) > len(terms) / 2
        min_fraction = 0.3 if is_mostly_lowercase else 0.8
        return len(known) >= MIN_TITLE_CASE_TERMS and proper_noun_count > min_fraction * len(known)

    def _is_different_word(self, word: str, case: Case, is_deliberate: bool) -> bool:
        if self._matches_corpus_case(word, case):
            return word == "i"  # English always capitalizes the pronoun
        if is_deliberate and self.is_cased:
            return word in self._word_to_index
        # With less evidence, flag only short, common words, where collisions are most probable.
        return len(word) <= (4 if is_deliberate else 2) and self._is_common(word)

    def _matches_corpus_case(self, word: str, case: Case) -> bool:
        """Return whether the corpus writes `word` in `case`, ignoring sentence-initial occurrences."""
        if not self.is_cased or word not in self._word_to_index:
            return False
        lower, title, upper, _ = self._counts[self._word_to_index[word]].tolist()
        if case is Case.TITLE:
            return title + upper > lower
        if len(word) <= 3:  # MAY is not May, and ARM is not the German Arm
            return upper > lower + title
        return title + upper > lower or 4 * upper > lower  # NATO is also written Nato, and often nato

    def _is_common(self, word: str) -> bool:
        if not self._token_count:  # without counts, any word may be common
            return True
        index = self._word_to_index.get(word)
        return index is not None and self._counts[index].sum() >= MIN_COMMON_FREQUENCY * self._token_count


class NormalizedLexicon:
    """`lexicon` with its default threshold and relations or, if it is None, the model's with the model's.

    `model` is a model or KeyedVectors. Unless a lexicon is `required`, a missing one is treated as empty.
    """

    def __init__(self, model: object, lexicon: LexiconLike | None, required: bool = True) -> None:
        owner = model if lexicon is None else None
        self.threshold, self.relations = getattr(owner, "threshold", None), getattr(owner, "relations", None)
        lexicon = getattr(owner, "lexicon", lexicon)
        if lexicon is None and required:
            raise ValueError("this model has no lexicon: pass one as `lexicon=`")
        lexicon = Lexicon.from_pairs([]) if lexicon is None else as_lexicon(lexicon)
        self.normalizer = TermNormalizer(get_keyed_vectors(model), iter_terms_by_source(lexicon))
        self.unfiltered = self.normalizer.normalize_lexicon(lexicon)

    def select_accepted_pairs(self, required: bool = True) -> Lexicon:
        """Apply the threshold and relations. If pairs are `required`, an empty result is an error."""
        return select_pairs(self.unfiltered, self.threshold, self.relations, required).accepted
