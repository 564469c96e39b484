# Chosen by measurement; see docs/editors.md.
layers: [0]
norm_constraint: 0.002
