site_name: lrmodel
site_description: "cvxpy for low-rank problems: every answer says what is proved about it"
use_directory_urls: false # so that the site also opens from a disk
hooks: [docs/hooks.py]
exclude_docs: |
  hooks.py
  __pycache__/
watch: [examples, lrmodel]

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

theme:
  name: readthedocs
  highlightjs: false # it would load from another host; Pygments colours the code instead
  navigation_depth: 2
extra_css: [site.css]

markdown_extensions:
  - tables
  - pymdownx.highlight:
      noclasses: true
  - pymdownx.superfences
  - toc:
      permalink: true
      toc_depth: 3

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [.]
          options:
            docstring_style: numpy
            docstring_section_style: list
            docstring_options: { warn_missing_types: false }
            filters: ["!^_"]
            heading_level: 3
            members_order: source
            separate_signature: true
            show_bases: false
            show_root_full_path: false
            show_root_heading: true
            show_source: false

nav:
  - Getting started: index.md
  - choosing.md
  - results.md
  - coming-from.md
  - Models:
      - completion.md
      - surrogates.md
      - inpainting.md
      - categorical.md
      - approximation.md
      - sketching.md
      - structured.md
      - identification.md
      - relatives.md
      - convex.md
      - language.md
  - Ground truth:
      - proofs.md
      - proof-format.md
      - uniqueness.md
      - audit.md
  - Tools:
      - command-line.md
      - files.md
      - pictures.md
      - scikit-learn.md
      - sweeps.md
  - Course: # docs/hooks.py adds the lessons
      - course/index.md
  - Reference:
      - api.md
      - limits.md
      - benchmarks.md
      - architecture.md
