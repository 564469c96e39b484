# Chosen by measurement; see docs/editors.md.
layers: [2]
