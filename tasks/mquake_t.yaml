task: mquake_t
dataset_path: https://raw.githubusercontent.com/princeton-nlp/MQuAKE/fb43dadc2d8cd19d08ce81c63d957b59deb3f3cd/datasets/MQuAKE-T.json
sha256: 58500a1d4aaf9e036c23a1d9dd6be2d73d693e35a695614842f211ea5aff59f2
data_dir_file: mquake_t.json
license: mit
credit: >-
  MQuAKE, by Zhong et al., "MQuAKE: Assessing Knowledge Editing in Language Models via Multi-Hop Questions"
  (2023, arXiv 2305.14795). Copyright (c) 2023 Princeton Natural Language Processing.
metric_list: [perplexingness, efficacy, efficacy_score, token_accuracy, multi_hop]
metadata:
  version: 1.0
  description: MQuAKE-T (Zhong et al. 2023), real changes over time, with multi-hop questions
