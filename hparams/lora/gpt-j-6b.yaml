# Plain LoRA on the attention's query and value projections.
target_modules: [q_proj, v_proj]
