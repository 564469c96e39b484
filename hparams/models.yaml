# A preset applies to every model of its shape, so a local copy or a fine-tune of gpt2-xl gets gpt2-xl's.
gpt2: {model_type: gpt2, depth: 12, width: 768}
gpt2-medium: {model_type: gpt2, depth: 24, width: 1024}
gpt2-large: {model_type: gpt2, depth: 36, width: 1280}
gpt2-xl: {model_type: gpt2, depth: 48, width: 1600}
gpt-j-6b: {model_type: gptj, depth: 28, width: 4096}
