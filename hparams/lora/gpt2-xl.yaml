# Plain LoRA on the attention's input projection.
target_modules: [c_attn]
