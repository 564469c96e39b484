# Every task file starts from these keys.
dataset: records
metric_list:
  - metric: perplexingness
  - metric: efficacy
  - metric: efficacy_score
  - metric: paraphrase_score
  - metric: neighborhood_score
