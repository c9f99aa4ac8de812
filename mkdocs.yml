site_name: gensim_lexicon
site_description: Word vectors from a corpus and a lexicon
site_dir: build/site
use_directory_urls: false  # so that the site also opens from a disk
strict: true
validation: {omitted_files: warn, absolute_links: warn, unrecognized_links: warn, anchors: warn}
exclude_docs: site_hooks.py
hooks: [docs/site_hooks.py]
theme:
  name: readthedocs
  highlightjs: false  # which would be fetched from elsewhere
extra_css: [site.css]
markdown_extensions: [{pymdownx.highlight: {noclasses: true}}, pymdownx.superfences, {toc: {permalink: true}}]
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [.]
          options:
            allow_inspection: false  # it would import every build of the kernels, also those that this processor cannot run
            docstring_style: numpy
            docstring_section_style: list
            filters: ["!^_"]
            inherited_members: true
            merge_init_into_class: true
            separate_signature: true
            show_bases: false
            show_root_full_path: false
            show_root_heading: true
            show_source: false
nav:
  - Home: index.md
  - Getting started: [installing.md, tutorial.md, from-gensim.md]
  - User guide:
      - training.md
      - text.md
      - lexicons.md
      - enrich.md
      - evaluation.md
      - saving.md
      - models.md
      - cluster.md
      - embedding.md
      - linking.md
      - synonyms.md
      - senses.md
  - Worked examples: [example-search.md, example-linking.md]
  - Reference: [api.md, command-line.md, formats.md, limits.md, troubleshooting.md, sources.md, changelog.md]
  - Background: [how-it-works.md, benchmarks.md]
  - Development: [architecture.md, contributing.md]
