# Chosen by measurement; see docs/editors.md.
target_modules: [c_attn]
lr: 0.0002
