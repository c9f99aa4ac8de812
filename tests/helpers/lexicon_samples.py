"""Small lexicon files in several formats."""

OBO = r"""format-version: 1.2
synonymtypedef: UK "British spelling" EXACT
! A comment

[Term]
id: X:1
name: heart\Wattack {source=X:9} ! another
def: "A loss of \
blood." [X:9]
synonym: "\"MI\"!" EXACT ABBREVIATION [X:9]
exact_synonym: "infarct" []
synonym: "heart trouble" BROAD []
synonym: "STEMI" NARROW []
synonym: "coronary" []
is_a: X:3 ! disease
relationship: RO:1 X:4

[Term]
id: X:2
name: old
synonym: "gone" EXACT []
is_a: X:3
is_obsolete: true

[Annotation]
name: no term

[Term]
id: X:3
name: disease
def: a definition that breaks the syntax
xref: "unbalanced

[Term]
id: X:4
name: tumor
synonym: "tumour" RELATED UK []

[Term]
id: X:4
synonym: "oedema" UK []

[Typedef]
id: RO:1
name: found with
synonym: "within" EXACT []"""

PREFIXES = """@prefix skos: <http://www.w3.org/2004/02/skos/core#> .
@prefix xl: <http://www.w3.org/2008/05/skos-xl#> . @prefix s: <http://www.w3.org/2000/01/rdf-schema#> .
"""
SKOS = f"""{PREFIXES}<urn:x:1> skos:prefLabel "car"@en, "Wagen"@de ; skos:altLabel "motor"@en-GB, "Auto"@de ;
    skos:hiddenLabel "carr" ; xl:altLabel [ xl:literalForm "automobile"@en ] ; s:label "1.2 car"@en ;
    skos:definition "fährt"@de, "it drives"@en ; skos:example "a red car"@en ; skos:related <urn:x:2> .
<urn:x:2> skos:prefLabel "old"@en ; skos:altLabel "gone"@en ;
    <http://www.w3.org/2002/07/owl#deprecated> true .
<urn:x:3> skos:prefLabel "vehicle"@en ; skos:narrower <urn:x:1> .
<urn:x> a skos:ConceptScheme ; skos:prefLabel "Transport"@en .
"""
RDF_XML = """<rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#"
    xmlns:skos="http://www.w3.org/2004/02/skos/core#" xml:lang="fr">
  <skos:Concept rdf:about="urn:x:1">
    <skos:prefLabel>café</skos:prefLabel> <skos:altLabel> bistro </skos:altLabel>
  </skos:Concept>
</rdf:RDF>"""

MYTHES = """ISO8859-1
café|2
(noun)|Café|bistro (informal)|eatery (generic term)|diner (generic term)
(noun)|coffee
bistro|1
(noun)|Café|eatery (generic term)|diner (generic term)
diner|1
(noun)|eatery
hot|1
(adj)|(too) warm|cold (antonym)|spicy (similar term)|as hot as ...
"""
OPENTHESAURUS = "# OpenThesaurus\nAuto;Karre (ugs.; derb);(ein) Wagen\nVor...;Haupt...\n"
PROLOG = """# sofas
s(100000001,1,'sofa',n,1,0).
s(100000001,2,'lover''s seat',n,1,0).
s(100000002,1,'sofa',v,2,0).
"""
MULTILINGUAL = """# A wordnet\tfra
00000001-s\tfra:lemma\tchaud
00000001-s\tfra:def\t0\tqui chauffe
00000001-s\tfra:exe\t0\tun plat chaud
00000001-s\tlemma\ten_feu
00000001-s\tfra:lemma:root\tcal
"""
