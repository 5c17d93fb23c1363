site_name: racefit
site_description: Hierarchical Bayesian race models of choice, response time and confidence
theme: readthedocs
validation:
  omitted_files: warn
  anchors: warn
markdown_extensions:
  - pymdownx.arithmatex:
      generic: true
extra_javascript:
  - https://cdn.jsdelivr.net/npm/mathjax@3/es5/tex-mml-chtml.js
nav:
  - index.md
  - tutorial.md
  - Fitting:
      - data.md
      - model-file.md
      - designs.md
      - fitting.md
  - Models:
      - models/index.md
      - models/lba.md
      - models/lnr.md
      - models/rdm.md
      - models/clnr.md
      - models/mtlnr.md
      - models/mtlba.md
      - models/clba.md
      - models/cmtlba.md
      - models/add-ons.md
      - models/custom.md
  - Judging a fit:
      - checking.md
      - contrasts.md
      - comparing.md
      - signal-detection.md
      - bayes-tests.md
  - Simulation:
      - simulating.md
      - studies.md
  - The papers:
      - examples/index.md
      - examples/lexical-decision.md
      - examples/recognition.md
      - examples/tracking.md
      - tracking.md
  - Reference:
      - coming-from.md
      - api.md
      - performance.md
      - architecture.md
