# Chosen by measurement; see docs/editors.md.
layers: [2, 3, 4]
mom2_update_weight: 2000
