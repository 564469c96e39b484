tag: knowedit
metric_list: [perplexingness, efficacy, token_accuracy, paraphrase_accuracy, locality, portability]
