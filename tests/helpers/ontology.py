"""A small medical ontology and corpus. The concepts in HELD_OUT lack their Latinate synonym."""

from gensim_lexicon import Lexicon

ORGANS = {"kidney": "renal", "liver": "hepatic", "lung": "pulmonary", "heart": "cardiac", "brain": "cerebral"}
DISORDERS = {
    "cancer": "neoplasm",
    "failure": "insufficiency",
    "bleeding": "haemorrhage",
    "swelling": "oedema",
}
HELD_OUT = [("kidney", "cancer"), ("liver", "failure"), ("lung", "bleeding"), ("heart", "swelling")]
CONCEPTS = {
    f"{organ}:{disorder}": [
        f"{organ} {disorder}",
        *[f"{ORGANS[organ]} {DISORDERS[disorder]}"] * ((organ, disorder) not in HELD_OUT),
    ]
    for organ in ORGANS
    for disorder in DISORDERS
}
CONCEPTS |= {"cold": ["cold"], "copd": ["airway disease", "COLD"], "b-to-a": ["b to a"], "a-to-b": ["a to b"]}
LEXICON = Lexicon.from_concepts(CONCEPTS)
CORPUS = ["Renal insufficiency (RI) is grave.", "She has a reading index (RI), and renal insufficiency (RI)."]
