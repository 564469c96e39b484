# Every task file starts from these keys.
dataset: records
metric_list:
  - metric: perplexingness
  - metric: efficacy
  - metric: efficacy_score
  - metric: paraphrase_score
  - metric: neighborhood_score
# Added where the cases have probes that the list above leaves unscored, unless a task has its own list.
metrics_by_probes:
  paraphrase_without_target_true: [token_accuracy, paraphrase_accuracy]
  locality: [token_accuracy, paraphrase_accuracy, locality]
  portability: [token_accuracy, paraphrase_accuracy, portability]
  multi_hop: [token_accuracy, multi_hop]
sequential_metrics: [perplexity]
